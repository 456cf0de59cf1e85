/* Returns as V8's builtins and other compilers' code make them. */
#include "asm.h"

/* Like V8's, these have no unwind information. */
#define BUILTIN(name) .text; .globl name; .type name, %function; .p2align 4; name:
#define END_BUILTIN(name) .size name, . - name

BUILTIN(pops_two)
	push %rbp
	pop %rbp
	ret $16
END_BUILTIN(pops_two)

/* Drops as many arguments as %rdi says. */
BUILTIN(pops_counted)
	push %rbp
	mov %rsp, %rbp
	mov %rbp, %rsp
	pop %rbp
	pop %rcx
	lea (%rsp, %rdi, 8), %rsp
	push %rcx
	ret
END_BUILTIN(pops_counted)

BUILTIN(jumps_back)
	push %rbp
	pop %rbp
	pop %rcx
	add $16, %rsp
	jmp *%rcx
END_BUILTIN(jumps_back)

BUILTIN(adds_argument)
	pop %rcx
	push %rdi
	push %rcx
	jmp pops_two
END_BUILTIN(adds_argument)

BUILTIN(drops_counted)
	pop %rcx
	lea (%rsp, %rdi, 8), %rsp
	push %rcx
	jmp pops_two
END_BUILTIN(drops_counted)

/* Its callee pops what it pushes. */
BUILTIN(dispatches)
	push %rbp
	mov %rsp, %rbp
	push %rdi
	push %rdi
	call pops_two
	mov (%rbp), %rbp
	add $8, %rsp
	jmp *%rsi
END_BUILTIN(dispatches)

/* Adds an argument only if %rdi is 2. */
BUILTIN(pads_arguments)
	pop %rcx
	cmp $2, %rdi
	je 2f
1:	push %rcx
	jmp pops_two
2:	push %rdi
	jmp 1b
END_BUILTIN(pads_arguments)

BUILTIN(makes_room)
	test %rsi, %rsi
	jnz 1f
	ret $16
1:	mov %rsp, %rax
	sub %rsi, %rsp
	mov (%rax), %rcx
	mov %rcx, (%rsp)
	jmp pops_two
END_BUILTIN(makes_room)

BUILTIN(relays)
	jmp makes_room
END_BUILTIN(relays)

/* As V8 enters a builtin that is written in C++. */
BUILTIN(adapts)
	push (%rsp)
	jmp pops_two
END_BUILTIN(adapts)

BUILTIN(goes_through_adaptor)
	jmp adapts
END_BUILTIN(goes_through_adaptor)

#define CALL_WITH(words, name) .rept words; push $0; .endr; mov $2, %edi; call name

FUNCTION(main)
	CALL_WITH(2, pops_two)
	CALL_WITH(2, pops_counted)
	CALL_WITH(2, jumps_back)
	CALL_WITH(1, adds_argument)
	lea pops_two(%rip), %rsi
	CALL_WITH(2, dispatches)
	CALL_WITH(4, drops_counted)
	CALL_WITH(1, pads_arguments)
	mov $8, %esi
	CALL_WITH(1, relays)
	CALL_WITH(1, goes_through_adaptor)
	xor %eax, %eax
	ret
END(main)
