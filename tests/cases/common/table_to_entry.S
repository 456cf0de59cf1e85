#include "asm.h"

/* Rounds up to a multiple of 4, by a jump table whose other three entries lead to the entry. */
FUNCTION(step)
.Lentry:
	inc %rdi
	mov %edi, %eax
	and $3, %eax
#ifdef __PIE__
	lea .Ltable(%rip), %rdx
	movslq (%rdx, %rax, 4), %rax
	add %rdx, %rax
	jmp *%rax
#else
	jmp *.Ltable(, %rax, 8)
#endif
.Ldone:
	mov %rdi, %rax
	ret
END(step)

	.section .rodata
	.p2align 3
.Ltable:
	.irp target, .Ldone, .Lentry, .Lentry, .Lentry
#ifdef __PIE__
	.long \target - .Ltable
#else
	.quad \target
#endif
	.endr
