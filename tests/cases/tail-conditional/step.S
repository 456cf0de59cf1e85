#include "asm.h"

FUNCTION(odd_step)
#ifdef __x86_64__
	mov $7, %eax
#else
	mov x0, 7
#endif
	ret
END(odd_step)

FUNCTION(step)
#ifdef __x86_64__
	test $1, %dil
	jnz odd_step
	mov %rdi, %rax
#else
	tbnz x0, 0, odd_step
#endif
	ret
END(step)
