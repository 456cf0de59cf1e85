/* Markers that are not where the header would put them, beside a sound pair. For x86-64. */
	.macro mark place, name
	.pushsection .note.stapsdt, "", "note"
	.balign 4
	.4byte 8, 2f - 1f, 3
	.asciz "stapsdt"
1:	.8byte \place, 0, 0
	.asciz "pmbpf", "\name", ""
2:	.balign 4
	.popsection
	.endm

	.text
	.globl main
	.type main, @function
main:	xor %eax, %eax
.Lbegin:
	nop
.Lmove:	mov $0x90909090, %eax
.Llong:	nopl 0(%rax, %rax)
.Lpause:
	pause
.Lend:	nop
.Lspare:
	nop
	sub $0x90909090, %eax
	ret
	.size main, . - main

	.data
.Ldata:	nop

	mark .Lbegin, tic_sound
	mark .Lend, toc_sound
	mark .Lmove + 1, tic_operand
	mark .Lmove, tic_move
	mark .Llong, tic_long
	mark .Lpause + 1, tic_prefixed
	mark end_start, tic_start
	mark .Ldata, tic_data
	mark .Lspare, tic_endless
	.irp name, operand, move, long, prefixed, start, data
	mark .Lend\name, toc_\name
	.text
	.type end_\name, @function
end_\name:
	nop
.Lend\name:
	nop
	ret
	.size end_\name, . - end_\name
	.endr

	.section .note.GNU-stack, "", @progbits
