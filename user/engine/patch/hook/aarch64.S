/* The handlers: they save what C code may change, and find the registers as they were at the site. */
#include "go_stacks.h"

/* The trampoline's, with x0 and x30 at its bottom. */
#define CALLER_BYTES 32
#define QUICK_BYTES 160
/* A struct registers, and the way back. */
#define ANY_BYTES 272
#define BTI_C hint 34

	.section .header, "a"
	.globl base
	.hidden base
base:	.ascii "pmbpf hook\0\0\0\0\0\0"
	.long on_entry - base, on_exit - base, on_any - base, on_any_in_go - base

/* C code is built to leave x18 and x28 alone, which a signal handler may rely on. */
.macro scratch operation
	\operation x2, x3, [sp, #16]
	\operation x4, x5, [sp, #32]
	\operation x6, x7, [sp, #48]
	\operation x8, x9, [sp, #64]
	\operation x10, x11, [sp, #80]
	\operation x12, x13, [sp, #96]
	\operation x14, x15, [sp, #112]
	\operation x16, x17, [sp, #128]
.endm

/* \callee returns false to pass the hit on. saved_register() knows where the registers are put. */
.macro quick callee
	BTI_C
	stp x0, x1, [sp, #-QUICK_BYTES]!
	scratch stp
	mrs x1, nzcv
	stp x1, x30, [sp, #144]
	add x1, sp, #QUICK_BYTES + CALLER_BYTES
	ldr x2, [sp, #QUICK_BYTES + 8]
	bl \callee
	ldp x1, x30, [sp, #144]
	msr nzcv, x1
	scratch ldp
	tbz w0, #0, .Lpassed_on
	ldp x0, x1, [sp], #QUICK_BYTES
	ret
.endm

/* x1 to x17 are in the struct registers at sp, and x2 points to the trampoline's frame. */
.macro call_any
	stp x18, x19, [sp, #144]
	stp x20, x21, [sp, #160]
	stp x22, x23, [sp, #176]
	stp x24, x25, [sp, #192]
	stp x26, x27, [sp, #208]
	stp x28, x29, [sp, #224]
	ldp x3, x4, [x2], #CALLER_BYTES
	str x3, [sp]
	stp x4, x2, [sp, #240]
	mrs x1, nzcv
	stp x1, x30, [sp, #256]
	mov x1, sp
	bl hook_any
	ldp x1, x30, [sp, #256]
	msr nzcv, x1
	ldr x1, [sp, #8]
	scratch ldp
.endm

	.text
	.p2align 6
on_entry:
	quick hook_entry

	.p2align 6
on_exit:
	quick hook_exit

.Lpassed_on:
	ldp x0, x1, [sp], #QUICK_BYTES
on_any:
	BTI_C
	sub sp, sp, #ANY_BYTES
	str x1, [sp, #8]
	scratch stp
	add x2, sp, #ANY_BYTES
	call_any
	add sp, sp, #ANY_BYTES
	ret

on_any_in_go:
	BTI_C
	stp x1, x2, [sp, #-32]!
	str x3, [sp, #16]
	mov x2, sp
	lsr x2, x2, #11
1:	add x2, x2, #1
	and x2, x2, #GO_STACKS - 1
	mov x3, #GO_STACK_BYTES
	adrp x1, heap
	madd x1, x2, x3, x1
	add x1, x1, x3
	sub x1, x1, #8
2:	ldaxr w3, [x1]
	cbnz w3, 1b
	stxr w3, w1, [x1]
	cbnz w3, 2b
	mov x2, sp
	sub sp, x1, #8 + ANY_BYTES
	ldp x1, x3, [x2]
	str x1, [sp, #8]
	str x2, [sp, #ANY_BYTES]
	mov x1, x2
	mov x2, x3
	ldr x3, [x1, #16]
	scratch stp
	add x2, x1, #32
	call_any
	/* The trampoline restores x0, and x1 is still on the goroutine's stack. */
	add x0, sp, #ANY_BYTES + 8
	ldr x1, [sp, #ANY_BYTES]
	mov sp, x1
	stlr wzr, [x0]
	ldr x1, [sp], #32
	ret

	.arch_extension sve

/* The vectors lie at x9, and the predicates at x10. */
.macro each_vector operation
	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
	\operation p\n, [x10, #\n, mul vl]
	.endr
	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
	\operation z\n, [x9, #\n, mul vl]
	.endr
.endm

	.globl system_call
	.hidden system_call
system_call:
	mov x8, x0
	mov x9, x4
	mov x0, x1
	mov x1, x2
	mov x2, #1
	mov x4, #1
	mov x5, #0
	cbz x9, 1f
	add x10, x9, #2, lsl #12
	each_vector str
	rdffr p0.b
	str p0, [x10, #16, mul vl]
1:	svc #0
	cbz x9, 2f
	ldr p0, [x10, #16, mul vl]
	wrffr p0.b
	each_vector ldr
2:	ret

	.section .note.GNU-stack, "", %progbits
