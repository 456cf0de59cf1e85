#include "asm.h"

/* Rounds up to a multiple of 4. */
FUNCTION(step)
#ifdef __x86_64__
1:	inc %rdi
	test $1, %dil
	jnz 1b
	test $2, %dil
	jz 2f
	jmp 1b
2:	mov %rdi, %rax
#else
1:	add x0, x0, 1
	tbnz x0, 0, 1b
	tbz x0, 1, 2f
	b 1b
2:
#endif
	ret
END(step)
