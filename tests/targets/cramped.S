/* cramped() begins with a call that is too short for a patch. main() calls it, and so roomy(), 10 times. */
#include "asm.h"

FUNCTION(roomy)
	mov $1, %eax
	ret
END(roomy)

FUNCTION(cramped)
	call *%rdi
	add $1, %eax
	ret
END(cramped)

FUNCTION(main)
	.rept 10
	lea roomy(%rip), %rdi
	call cramped
	.endr
	xor %eax, %eax
	ret
END(main)
