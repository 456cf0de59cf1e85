#include "asm.h"

FUNCTION(relay)
	mov %rdi, %rax
	mov %rsi, %rdi
	notrack jmp *%rax
END(relay)
