#include "target/tracee_cpu.h"

#ifdef __x86_64__

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "target/tracee_calls.h"
#include "target/tracee_thread.h"

#define SYSCALL "\x0f\x05"
#define SYSCALL_BYTES 2
#define USER_CS 0x33
#define TRAP_FLAG 0x100
#define UC_SIGCONTEXT_SS 2
#define UC_ALL_FLAGS 7
#define UC_FP_XSTATE 1
/* Of the kernel's own words, in the part of an FXSAVE area that is left to software. */
#define XSTATE_MAGIC_OFFSET 464

enum {
	RAX,
	RCX,
	RDX,
	RSI = 6,
	RDI,
	R8,
	R9,
	R10,
	R11
};

uint64_t cpu_pc(const struct user_regs_struct *regs)
{
	return regs->rip;
}

uint64_t cpu_sp(const struct user_regs_struct *regs)
{
	return regs->rsp;
}

void cpu_set_pc(struct user_regs_struct *regs, uint64_t pc)
{
	regs->rip = pc;
}

int64_t cpu_result(const struct user_regs_struct *regs)
{
	return (int64_t)regs->rax;
}

/* The registers tell all, once it has stopped. */
void cpu_note_call(struct thread *thread)
{
	(void)thread;
}

int cpu_mend_call(const struct tracee *tracee, struct thread *thread)
{
	struct user_regs_struct *regs = &thread->regs;
	struct system_call call = {
		(long)regs->orig_rax,
		{ regs->rdi, regs->rsi, regs->rdx, regs->r10, regs->r8, regs->r9 },
	};
	bool has_failed = cpu_result(regs) == -EINTR && call_fails_on_stop(call.number);

	(void)tracee;
	if (!has_failed && (call.number < 0 || cpu_result(regs) != -ERESTART_RESTARTBLOCK ||
			    !seccomp_may_refuse_restart(thread, &call, regs->rip)))
		return 0;
	regs->rax = (uint64_t)-ERESTARTNOHAND;
	return thread_set_regs(thread);
}

bool cpu_parse_frame(const uint8_t *bytes, uint64_t address, struct signal_frame *frame)
{
	const ucontext_t *context = (const ucontext_t *)bytes;
	const greg_t *regs = context->uc_mcontext.gregs;
	uint64_t state = (uintptr_t)context->uc_mcontext.fpregs - address;
	uint32_t magic;

	if ((uint16_t)regs[REG_CSGSFS] != USER_CS || context->uc_link ||
	    (context->uc_flags & ~(unsigned long)UC_ALL_FLAGS) ||
	    !(context->uc_flags & UC_SIGCONTEXT_SS) ||
	    state > FRAME_BYTES - XSTATE_MAGIC_OFFSET - sizeof(magic))
		return false;
	memcpy(&magic, bytes + state + XSTATE_MAGIC_OFFSET, sizeof(magic));
	*frame = (struct signal_frame){ (uint64_t)regs[REG_RIP], (uint64_t)regs[REG_RSP],
					(size_t)((const uint8_t *)&regs[REG_RIP] - bytes) };
	return magic == FP_XSTATE_MAGIC1 || !(context->uc_flags & UC_FP_XSTATE);
}

int cpu_prepare_detour(const struct tracee *tracee, struct thread *thread, struct detour *detour)
{
	(void)tracee;
	(void)detour;
	return thread->regs.cs == USER_CS && !(thread->regs.eflags & TRAP_FLAG) ? 0
										: TRACEE_UNSETTLED;
}

static void emit(struct detour *detour, const void *bytes, size_t size)
{
	memcpy(detour->stub + detour->stub_size, bytes, size);
	detour->stub_size += size;
}

/* A mov, which leaves the flags alone. */
static void emit_load(struct detour *detour, unsigned reg, uint64_t value)
{
	bool is_wide = value > UINT32_MAX;

	emit(detour, (uint8_t[]){ 0x40 | is_wide << 3 | reg >> 3, 0xb8 | (reg & 7) }, 2);
	emit(detour, &value, is_wide ? 8 : 4);
}

/* It uses no stack, since a goroutine's may have no room. */
int cpu_write_stub(const struct thread *thread, struct detour *detour)
{
	struct user_regs_struct home = detour->home;
	int64_t result = cpu_result(&home);

	(void)thread;
	if ((long)home.orig_rax >= 0 && result <= -ERESTARTSYS &&
	    result >= -ERESTART_RESTARTBLOCK) {
		home.rax = result == -ERESTART_RESTARTBLOCK ? SYS_restart_syscall : home.orig_rax;
		home.rip -= SYSCALL_BYTES;
	}
	emit(detour, SYSCALL, SYSCALL_BYTES);
	for (size_t i = 0; i < detour->descriptor_count; i++) {
		emit_load(detour, RDI, detour->descriptors_address + i * sizeof(int));
		emit(detour, "\x8b\x3f", 2); /* mov (%rdi), %edi */
		emit_load(detour, RAX, SYS_close);
		emit(detour, SYSCALL, SYSCALL_BYTES);
	}
	emit(detour, "\xeb\x08", 2); /* jmp over the mask */
	emit(detour, &detour->blocked_signals, 8);
	emit(detour, "\x48\x8d\x35\xf1\xff\xff\xff", 7); /* lea -15(%rip), %rsi */
	emit_load(detour, RDI, SIG_SETMASK);
	emit_load(detour, RDX, 0);
	emit_load(detour, R10, sizeof(detour->blocked_signals));
	emit_load(detour, RAX, SYS_rt_sigprocmask);
	emit(detour, SYSCALL, SYSCALL_BYTES);
	emit_load(detour, RAX, home.rax);
	emit_load(detour, RCX, home.rcx);
	emit_load(detour, RDX, home.rdx);
	emit_load(detour, RSI, home.rsi);
	emit_load(detour, RDI, home.rdi);
	emit_load(detour, R8, home.r8);
	emit_load(detour, R9, home.r9);
	emit_load(detour, R10, home.r10);
	emit_load(detour, R11, home.r11);
	emit(detour, "\x3e\xff\x25\0\0\0\0", 7); /* notrack jmp *0(%rip) */
	emit(detour, &home.rip, 8);
	return 0;
}

struct user_regs_struct cpu_enter_stub(const struct detour *detour, const struct system_call *call)
{
	struct user_regs_struct regs = detour->home;

	regs.orig_rax = UINT64_MAX;
	regs.rip = detour->stub_address + (call ? 0 : SYSCALL_BYTES);
	if (call) {
		regs.rax = (uint64_t)call->number;
		regs.rdi = call->arguments[0];
		regs.rsi = call->arguments[1];
		regs.rdx = call->arguments[2];
		regs.r10 = call->arguments[3];
		regs.r8 = call->arguments[4];
		regs.r9 = call->arguments[5];
	}
	return regs;
}

bool cpu_last_call(const struct detour *detour, struct system_call *call)
{
	(void)detour;
	(void)call;
	return false;
}

int cpu_end_detour(struct thread *thread, const struct detour *detour)
{
	thread->regs = detour->home;
	return thread_set_regs(thread);
}

#endif
