#include "engine/uprobe/stubs.h"

#ifdef __aarch64__
#define EMULATED "adr x9, .\n mov x9, x0\n"
#define STEPPED "mov x9, x0\n mov x9, x1\n"
#define CALLER                                                                                     \
	"adr x9, .\n stp x29, x30, [sp, #-32]!\n stp x19, x20, [sp, #16]\n"                        \
	"mov x19, x0\n mov x20, x1\n"                                                              \
	"1: blr x19\n sub x20, x20, #1\n cbnz x20, 1b\n"                                           \
	"ldp x19, x20, [sp, #16]\n ldp x29, x30, [sp], #32\n"
#else
#define EMULATED "push %rbp\n pop %rbp\n"
#define STEPPED "mov %rdi, %rax\n mov %rsi, %rax\n"
#define CALLER                                                                                     \
	"push %rbx\n push %rbp\n push %rbp\n mov %rdi, %rbx\n mov %rsi, %rbp\n"                    \
	"1: call *%rbx\n dec %rbp\n jnz 1b\n"                                                      \
	"pop %rbp\n pop %rbp\n pop %rbx\n"
#endif

#define LABEL(name) ".globl " name "\n.hidden " name "\n" name ":\n"
#define STUB(name, code)                                                                           \
	__asm__(".pushsection .text\n.balign 16\n" LABEL(name)                                     \
			code LABEL(name "_end") "ret\n"                                            \
						".popsection")

STUB("stub_caller", CALLER);
STUB("stub_unprobed", EMULATED);
STUB("stub_emulated_hit", EMULATED);
STUB("stub_stepped_hit", STEPPED);
STUB("stub_emulated_uretprobe", EMULATED);
STUB("stub_stepped_uretprobe", STEPPED);
STUB("stub_emulated_ret", EMULATED);
STUB("stub_stepped_ret", STEPPED);
STUB("stub_span", EMULATED);
STUB("stub_no_op_hit", "nop\n nop\n");
STUB("stub_region", "nop\n" LABEL("stub_region_marker") "nop\n");
