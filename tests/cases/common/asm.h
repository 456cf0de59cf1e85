/* Declares functions in assembly files, with their size and unwind information. */
/* clang-format off */
#define FUNCTION(name) .text; .globl name; .type name, %function; .p2align 4; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name
.section .note.GNU-stack, "", %progbits
