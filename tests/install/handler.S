/* A stand-in for the hook, which adds one to the shared word that its site's `function` names. */
#define SHARED_OFFSET ((64 << 10) + (2 << 20) + (256 << 10) + (64 << 20))
#define FUNCTION_OFFSET 40

	.section .rodata
	.globl handler_start, handler_end, handler_offsets
	.p2align 4
handler_offsets:
	.quad SHARED_OFFSET, FUNCTION_OFFSET
handler_start:
#ifdef __x86_64__
0:	pushf
	push %rax
	lea 0b + SHARED_OFFSET(%rip), %rax
	mov FUNCTION_OFFSET(%rdi), %edi
	lock incq (%rax, %rdi, 8)
	pop %rax
	popf
	ret
#else
0:	stp x1, x2, [sp, #-16]!
	ldr w0, [x0, #FUNCTION_OFFSET]
	adr x1, 0b
	mov x2, #SHARED_OFFSET
	add x1, x1, x2
	add x0, x1, x0, lsl #3
1:	ldxr x1, [x0]
	add x1, x1, #1
	stxr w2, x1, [x0]
	cbnz w2, 1b
	ldp x1, x2, [sp], #16
	ret
#endif
handler_end:
	.section .note.GNU-stack, "", %progbits
