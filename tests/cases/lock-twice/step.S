#include "asm.h"

	.lcomm counter, 8

FUNCTION(step)
	endbr64
	lock incq counter(%rip)
	lock xadd %rdi, counter(%rip)
	mov counter(%rip), %eax
	ret
END(step)
