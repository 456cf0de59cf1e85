/*
 * What OCaml 5 does: main() runs camlGrow ten times on a fiber, whose stack moves during each call.
 * camlCatch returns only from the handler of an exception.
 */
#include "asm.h"

#define STACK_BYTES 16384
#define CURRENT_STACK 40 /* in the domain's state */
#define HANDLER 16       /* in a stack's header */

	.data
	.p2align 4
domain:	.quad 0, 0, 4096, 8192, 4096, one
one:	.quad 0, 0, one + STACK_BYTES
	.skip STACK_BYTES
other:	.quad 0, 0, other + STACK_BYTES
	.skip STACK_BYTES
child:	.quad 0, 0, child + STACK_BYTES
	.skip STACK_BYTES

FUNCTION(caml_call_realloc_stack)
	mov CURRENT_STACK(%r14), %rdx
	lea one(%rip), %rax
	lea other(%rip), %rcx
	cmp %rax, %rdx
	cmove %rcx, %rax
	mov %rax, CURRENT_STACK(%r14)
	mov HANDLER(%rdx), %rcx
	sub %rsp, %rcx
	mov HANDLER(%rax), %rdi
	sub %rcx, %rdi
	mov %rsp, %rsi
	mov %rdi, %rax
	rep movsb
	mov %rax, %rsp
	ret
END(caml_call_realloc_stack)

FUNCTION(camlGrow)
	call caml_call_realloc_stack
	ret
END(camlGrow)

FUNCTION(camlRaise)
	mov %r13, %rsp
	pop %r11
	jmp *%r11
END(camlRaise)

FUNCTION(camlCatch)
	lea 1f(%rip), %r11
	push %r11
	mov %rsp, %r13
	call camlRaise
	ud2
1:	ret
END(camlCatch)

/* Calls camlCatch on a new fiber, where it is nearer to the top than its callers are to theirs. */
FUNCTION(caml_runstack)
	.cfi_signal_frame
	mov CURRENT_STACK(%r14), %r15
	mov %rsp, (%r15)
	lea child(%rip), %rax
	mov %rax, CURRENT_STACK(%r14)
	mov HANDLER(%rax), %rsp
	call camlCatch
	mov %r15, CURRENT_STACK(%r14)
	mov (%r15), %rsp
	ret
END(caml_runstack)

FUNCTION(camlHandle)
	call caml_runstack
	ret
END(camlHandle)

FUNCTION(caml_start_program)
	lea domain(%rip), %r14
	mov %rsp, %r12
	mov one + HANDLER(%rip), %rsp
	push $0
	.rept 10
	call camlGrow
	call camlHandle
	.endr
	mov %r12, %rsp
	ret
END(caml_start_program)

FUNCTION(main)
	push %r12
	push %r13
	push %r14
	push %r15
	call caml_start_program
	pop %r15
	pop %r14
	pop %r13
	pop %r12
	xor %eax, %eax
	ret
END(main)
