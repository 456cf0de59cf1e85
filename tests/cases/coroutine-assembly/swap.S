#include "asm.h"

FUNCTION(swap_stacks)
#ifdef __x86_64__
	.irp register, rbp, rbx, r12, r13, r14, r15
	push %\register
	.endr
	mov %rsp, (%rdi)
	mov %rsi, %rsp
	.irp register, r15, r14, r13, r12, rbx, rbp
	pop %\register
	.endr
#else
	stp x29, x30, [sp, -96]!
	stp x19, x20, [sp, 16]
	stp x21, x22, [sp, 32]
	stp x23, x24, [sp, 48]
	stp x25, x26, [sp, 64]
	stp x27, x28, [sp, 80]
	mov x2, sp
	str x2, [x0]
	mov sp, x1
	ldp x19, x20, [sp, 16]
	ldp x21, x22, [sp, 32]
	ldp x23, x24, [sp, 48]
	ldp x25, x26, [sp, 64]
	ldp x27, x28, [sp, 80]
	ldp x29, x30, [sp], 96
#endif
	ret
END(swap_stacks)
