/* The return from one signal's handler loads the state, and the handler of a trap reads it. */
#include "machine.h"

#include <err.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

struct hit hits[MAX_HITS];
__attribute__((used)) static struct hit *volatile next_hit;
__attribute__((used)) static uint64_t spare;
static struct state *volatile running;
static sigjmp_buf back;

#ifdef __x86_64__
__asm__(".text\n.globl machine_hook\nmachine_hook:\n"
	"mov %rdi, spare(%rip); mov next_hit(%rip), %rdi\n"
	".set at, 0\n"
	".irp r, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15\n"
	"mov %\\r, at(%rdi); .set at, at + 8\n"
	".endr\n"
	"pushf; pop 128(%rdi)\n"
	"lea 16(%rsp), %rax; mov %rax, 32(%rdi)\n"
	"mov 8(%rsp), %rax; mov %rax, 56(%rdi)\n"
	"mov spare(%rip), %rax; mov %rax, 136(%rdi)\n"
	"mov 136(%rsp), %rax; mov %rax, 144(%rdi)\n"
	"lea 152(%rdi), %rax; mov %rax, next_hit(%rip)\n"
	"mov (%rdi), %rax; ret\n");

static void exchange(struct state *state, mcontext_t *context)
{
	static const int names[] = { REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
				     REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
				     REG_R12, REG_R13, REG_R14, REG_R15 };
	/* The kernel restores the vector registers only if this word says that they were in use. */
	uint64_t *in_use = (uint64_t *)(context->fpregs + 1);
	struct state given = *state;

	for (int i = 0; i < REGISTERS; i++) {
		state->registers.general[i] = (uint64_t)context->gregs[names[i]];
		context->gregs[names[i]] = (greg_t)given.registers.general[i];
	}
	state->registers.flags = context->gregs[REG_EFL] & FLAG_BITS;
	context->gregs[REG_EFL] ^= (greg_t)(state->registers.flags ^ given.registers.flags);
	state->pc = (uint64_t)context->gregs[REG_RIP];
	context->gregs[REG_RIP] = (greg_t)given.pc;
	memcpy(state->vectors, context->fpregs->_xmm, VECTOR_BYTES);
	memcpy(context->fpregs->_xmm, given.vectors, VECTOR_BYTES);
	*in_use |= 2;
}

void machine_fill_with_traps(uint8_t *start, size_t size)
{
	memset(start, 0x06, size); /* push %es, which is invalid */
}

bool machine_cannot_try(const uint8_t *bytes, size_t length)
{
	/* A segment for threads, popf, wrpkru, the groups of wrfsbase and rdrand, and rep movs. */
	return (bytes[0] == 0xf3 && (bytes[length - 1] & 0xfe) == 0xa4) || bytes[0] == 0x64 ||
	       (bytes[0] == 0x66 && bytes[1] == 0x64) || bytes[0] == 0x9d ||
	       memmem(bytes, length, "\x0f\x01\xef", 3) || memmem(bytes, length, "\x0f\xae", 2) ||
	       memmem(bytes, length, "\x0f\xc7", 2);
}
#else
__asm__(".text\n.globl machine_hook\nmachine_hook:\n"
	"str x30, [sp, #-16]!; adrp x30, next_hit; ldr x30, [x30, :lo12:next_hit]\n"
	".irp r, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29\n"
	"str x\\r, [x30, #8 * \\r]\n"
	".endr\n"
	"str x0, [x30, #264]\n"
	"ldr x0, [sp, #16]; str x0, [x30]\n"
	"ldr x0, [sp, #24]; str x0, [x30, #240]\n"
	"add x0, sp, #48; str x0, [x30, #248]\n"
	"mrs x0, nzcv; str x0, [x30, #256]\n"
	"add x30, x30, #280; adrp x0, next_hit; str x30, [x0, :lo12:next_hit]\n"
	"ldr x30, [sp], #16; ret\n");

static void exchange(struct state *state, mcontext_t *context)
{
	struct fpsimd_context *vectors = (struct fpsimd_context *)context->__reserved;
	struct state given = *state;

	memcpy(state->registers.general, context->regs, sizeof(context->regs));
	memcpy(context->regs, given.registers.general, sizeof(context->regs));
	state->registers.general[STACK_POINTER] = context->sp;
	context->sp = given.registers.general[STACK_POINTER];
	state->registers.flags = context->pstate & FLAG_BITS;
	context->pstate ^= state->registers.flags ^ given.registers.flags;
	state->pc = context->pc;
	context->pc = given.pc;
	memcpy(state->vectors, vectors->vregs, VECTOR_BYTES);
	memcpy(vectors->vregs, given.vectors, VECTOR_BYTES);
}

/* Each `udf` differs from its neighbours, so that a literal load tells where it has read. */
void machine_fill_with_traps(uint8_t *start, size_t size)
{
	for (size_t at = 0; at < size; at += 4)
		memcpy(start + at, &(uint32_t){ (uint16_t)((uintptr_t)(start + at) / 4) }, 4);
}

bool machine_cannot_try(const uint8_t *bytes, size_t length)
{
	return length == 4 && bytes[3] == 0xd5 && (bytes[2] & 0xf0) == 0x10; /* msr */
}
#endif

static void enter(int signal, siginfo_t *info, void *context)
{
	(void)signal;
	(void)info;
	exchange(running, &((ucontext_t *)context)->uc_mcontext);
}

static void leave(int signal, siginfo_t *info, void *context)
{
	exchange(running, &((ucontext_t *)context)->uc_mcontext);
	running->signal = signal;
	running->fault_address =
		(signal == SIGSEGV || signal == SIGBUS) && (uintptr_t)info->si_addr != running->pc
			? (uintptr_t)info->si_addr
			: 0;
	siglongjmp(back, 1);
}

void machine_start(void)
{
	static uint8_t stack[1 << 17];
	static const int traps[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP };
	struct sigaction action = { .sa_sigaction = enter,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER };

	if (sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL) != 0)
		err(2, "sigaltstack");
	sigaction(SIGUSR1, &action, NULL);
	action.sa_sigaction = leave;
	for (size_t i = 0; i < sizeof(traps) / sizeof(*traps); i++)
		sigaction(traps[i], &action, NULL);
}

void machine_run(struct state *state)
{
	running = state;
	next_hit = hits;
	if (!sigsetjmp(back, 0))
		raise(SIGUSR1);
	running = NULL;
}

size_t machine_hit_count(void)
{
	return (size_t)(next_hit - hits);
}
