/* See busy.h. */
#include "asm.h"

#ifdef __x86_64__

FUNCTION(mix_steps)
	inc %rdi
	add (%rsi), %rdi
	.rept 5
	inc %rdi
	.endr
	mov %rdi, %rax
	ret
END(mix_steps)

FUNCTION(hold_registers)
	.irp reg, rax, rcx, rdx, rsi, r8, r9, r10, r11
	lea 1(%rdi), %\reg
	.endr
	movq %rax, %xmm7
	mov %rax, -128(%rsp)
1:	stc
	.rept 16
	nop
	.endr
	jnc 2f
	.irp reg, rcx, rdx, rsi, r8, r9, r10, r11
	cmp %rax, %\reg
	jne 2f
	.endr
	cmp %rax, -128(%rsp)
	jne 2f
	cmpl $0, (%rdi)
	je 1b
	movq %xmm7, %rcx
	sub %rcx, %rax
2:	ret
END(hold_registers)

#else

FUNCTION(mix_steps)
	add x0, x0, #1
	ldr x1, [x1]
	.rept 5
	add x0, x0, #1
	.endr
	ret
END(mix_steps)

	.arch armv8-a+sve
FUNCTION(hold_registers)
	mov x15, x0
	mov w14, w1
	.irp reg, x1, x2, x3, x4, x5, x6, x7, x8, x9, x16, x17
	mov \reg, x0
	.endr
	fmov d7, x0
	cbz w14, 1f
	ptrue p1.d
	dup z6.d, x0
1:	cmp x0, x0
	.rept 16
	nop
	.endr
	b.ne 3f
	fmov x10, d7
	.irp reg, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x15, x16, x17
	cmp x0, \reg
	b.ne 3f
	.endr
	cbz w14, 2f
	andv d5, p1, z6.d
	fmov x10, d5
	cmp x0, x10
	b.ne 3f
2:	ldr w10, [x0]
	cbz w10, 1b
	mov x0, #0
3:	ret
END(hold_registers)

#endif
