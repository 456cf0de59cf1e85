/* Functions that do next to nothing, and differ in how they start. Each returns its argument + 1. */

.macro function name
	.globl \name
	.type \name, @function
	.p2align 4
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro body_with_push
	push %rbx
	.cfi_adjust_cfa_offset 8
	mov %rdi, %rbx
	lea 1(%rbx), %rax
	pop %rbx
	.cfi_adjust_cfa_offset -8
	ret
.endm

	.text

function starts_push
	body_with_push
end starts_push

function starts_endbr
	endbr64
	body_with_push
end starts_endbr

function starts_branch
	mov %rdi, %rax
	test %rax, %rax
	js 1f
	add $1, %rax
1:	ret
end starts_branch

/* The kernel emulates none of these instructions. */
function starts_mov
	mov %rdi, %rax
	add $1, %rax
	ret
end starts_mov

.macro numbered_function
function many_\@
	body_with_push
end many_\@
	.pushsection .data.rel.ro, "aw"
	.quad many_\@
	.popsection
.endm

	.pushsection .data.rel.ro, "aw"
	.globl thousand_functions
	.p2align 3
thousand_functions:
	.popsection
.rept 1000
	numbered_function
.endr

	.section .note.GNU-stack, "", @progbits
