#include "asm.h"

FUNCTION(inner_step)
	mov %rdi, %rax
.Lbody:
	push %rbx
	pop %rbx
	ret
END(inner_step)

FUNCTION(step)
	test $1, %dil
	jnz inner_step
	mov $7, %eax
	jmp .Lbody
END(step)
