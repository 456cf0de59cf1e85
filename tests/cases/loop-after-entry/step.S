#include "asm.h"

FUNCTION(step)
	mov $5, %ecx
1:	add %rcx, %rdi
	dec %ecx
	jnz 1b
	mov %rdi, %rax
	ret
END(step)
