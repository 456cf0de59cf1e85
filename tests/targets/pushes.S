/*
 * For each empty line of its input, calls cramped() and 1,024 small functions, and prints a dot.
 * Their second instruction is their second byte, and their addresses have every low byte.
 */
#include "asm.h"

.macro each_function action
	.irp high, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, a, b, c, d, e, f
	.irp middle, 0, 1, 2, 3, 4, 5, 6, 7
	.irp low, 0, 1, 2, 3, 4, 5, 6, 7
	\action pushes_\high\middle\low
	.endr
	.endr
	.endr
.endm

.macro define name
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
	cltd
	push %rbx
	.cfi_adjust_cfa_offset 8
	mov $1, %ebx
	mov %rbx, %rax
	mov %rbx, %rdx
	mov %rbx, %rcx
	pop %rbx
	.cfi_adjust_cfa_offset -8
	ret
	nop
	.cfi_endproc
	.size \name, . - \name
.endm

FUNCTION(cramped)
	call *%rdi
	add $1, %eax
	ret
END(cramped)

FUNCTION(nothing)
	ret
END(nothing)

	each_function define

FUNCTION(main)
	push %rbx
1:	call getchar@PLT
	cmp $10, %eax
	jne 2f
	lea nothing(%rip), %rdi
	call cramped
	each_function call
	mov $1, %edi
	lea dot(%rip), %rsi
	mov $2, %edx
	call write@PLT
	jmp 1b
2:	xor %eax, %eax
	pop %rbx
	ret
END(main)

	.section .rodata
dot:	.ascii ".\n"
