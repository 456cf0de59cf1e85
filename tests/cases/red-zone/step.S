#include "asm.h"

FUNCTION(step)
	mov %rdi, -8(%rsp)
	.byte 0x0f, 0x1f, 0x44, 0x00, 0x00
	mov -8(%rsp), %rax
	ret
END(step)
