/*
 * work(value, steps) takes TURNS dependent multiplications for each step. With STEPPED, it has no
 * instruction before its loop that the kernel emulates, so its probe costs several times as much.
 */
	.text
	.globl work
	.type work, @function
	.p2align 6
work:
	.cfi_startproc
#ifndef STEPPED
	push %rbx
	.cfi_adjust_cfa_offset 8
#endif
	imul $(TURNS), %rsi, %rsi
	mov %rdi, %rax
1:	imul %rax, %rax
	add $1, %rax
	sub $1, %rsi
	jnz 1b
#ifndef STEPPED
	pop %rbx
	.cfi_adjust_cfa_offset -8
#endif
	ret
	.cfi_endproc
	.size work, . - work

	.section .note.GNU-stack, "", @progbits
