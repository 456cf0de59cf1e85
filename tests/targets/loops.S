/* Functions that execute a known number of instructions, the return included. */
#include "asm.h"

#ifdef __x86_64__
.macro count_down rounds
	mov $\rounds, %ecx
1:	dec %ecx
	jnz 1b
.endm
#else
/* One mov cannot load 100,000, but can load a multiple. The kernel will not probe a literal load. */
.macro count_down rounds
	.set .Lstride, 1 << (-11 * (\rounds > 0xffff))
	mov x9, \rounds * .Lstride
1:	sub x9, x9, .Lstride
	cbnz x9, 1b
.endm
#endif

FUNCTION(loop_1)
	ret
END(loop_1)

FUNCTION(loop_2002)
	count_down 1000
	ret
END(loop_2002)

FUNCTION(loop_200002)
	count_down 100000
	ret
END(loop_200002)

/* 6 instructions of its own, and 202,005 in its callees. */
FUNCTION(nested)
#ifdef __x86_64__
	push %rbx
	call loop_1
	call loop_2002
	call loop_200002
	pop %rbx
#else
	stp x29, x30, [sp, -16]!
	bl loop_1
	bl loop_2002
	bl loop_200002
	ldp x29, x30, [sp], 16
#endif
	ret
END(nested)

/* recursive(depth): 2,007 instructions at each level but the last, which has 2,006. */
FUNCTION(recursive)
#ifdef __x86_64__
	push %rbx
	count_down 1000
	dec %rdi
	jz 2f
	call recursive
2:	pop %rbx
#else
	stp x29, x30, [sp, -16]!
	count_down 1000
	sub x0, x0, 1
	cbz x0, 2f
	bl recursive
2:	ldp x29, x30, [sp], 16
#endif
	ret
END(recursive)

/* migrating(0, size, cpus): sched_setaffinity between two loops, 4,005 instructions in all. */
FUNCTION(migrating)
	count_down 1000
#ifdef __x86_64__
	mov $203, %eax
	syscall
#else
	mov x8, 122
	svc 0
#endif
	count_down 1000
	ret
END(migrating)
