/* The handlers: they save what C code may change, and find the registers as they were at the site. */
#include "go_stacks.h"

#define RED_ZONE 128
/* The return address and the trampoline's copy of %rdi. */
#define CALLER_BYTES 16

	.section .header, "a"
	.globl base
	.hidden base
base:	.ascii "pmbpf hook\0\0\0\0\0\0"
	.long on_entry - base, on_exit - base, on_any - base, on_any_in_go - base

/* popf is many times slower. The hook leaves the other flags alone. */
.macro save_flags
	push %rax
	lahf
	seto %al
	push %rax
.endm

.macro restore_flags
	pop %rax
	add $0x7f, %al
	sahf
	pop %rax
.endm

/* \callee returns false to pass the hit on. saved_register() knows where the registers are put. */
.macro quick callee
	endbr64
	save_flags
	.irp register, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push %\register
	.endr
	lea 10 * 8 + CALLER_BYTES + RED_ZONE(%rsp), %rsi
	call \callee
	.irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx
	pop %\register
	.endr
	test %al, %al
	jz .Lpassed_on
	restore_flags
	ret
.endm

/*
 * Makes a struct registers below the flags on this stack, and calls hook_any(). \saved points to the
 * flags that save_flags left, with %rax above them.
 */
.macro call_any saved, gap
	.irp register, r15, r14, r13, r12, r11, r10, r9, r8
	push %\register
	.endr
	push 24(\saved)
	push %rsi
	push %rbp
	lea 16 + CALLER_BYTES + \gap(\saved), %rsi
	push %rsi
	push %rbx
	push %rdx
	push %rcx
	push 8(\saved)
	mov %rsp, %rsi
	call hook_any
	mov 8(%rsp), %rcx
	mov 16(%rsp), %rdx
	mov 48(%rsp), %rsi
	mov 64(%rsp), %r8
	mov 72(%rsp), %r9
	mov 80(%rsp), %r10
	mov 88(%rsp), %r11
	add $16 * 8, %rsp
.endm

	.text
	.p2align 6
on_entry:
	quick hook_entry

	.p2align 6
on_exit:
	quick hook_exit

	.p2align 4
on_any:
	endbr64
	save_flags
.Lpassed_on:
	mov %rsp, %rax
	call_any %rax, RED_ZONE
	restore_flags
	ret

	.p2align 4
on_any_in_go:
	endbr64
	save_flags
	push %rcx
	mov %rsp, %rcx
	shr $11, %rcx
1:	inc %ecx
	and $GO_STACKS - 1, %ecx
	imul $GO_STACK_BYTES, %ecx, %eax
	push %rcx
	lea heap + GO_STACK_BYTES - 8(%rip), %rcx
	add %rcx, %rax
	pop %rcx
	lock btsl $0, (%rax)
	jc 1b
	pop %rcx
	xchg %rax, %rsp
	push %rax
	push (%rax)
	call_any %rax, 0
	lea 16(%rsp), %rax
	mov 8(%rsp), %rsp
	movl $0, (%rax)
	restore_flags
	ret

	.section .note.GNU-stack, "", @progbits
