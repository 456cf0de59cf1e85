/*
 * Here the kernel rewinds an interrupted call before the thread stops, and keeps to itself that it
 * did, and how it would end the call for a handler. To learn that, the thread is stepped through
 * the call once more.
 */
#include "target/tracee_cpu.h"

#ifdef __aarch64__

#include <elf.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "core/system.h"
#include "target/tracee_calls.h"
#include "target/tracee_proc.h"
#include "target/tracee_thread.h"

#define SVC 0xd4000001
#define MOV_X8(number) (0xd2800008 | (number) << 5)
#define LDR_X9_AHEAD(words) (0x58000009 | (words) << 5)
#define LDR_W0_FROM_X9(index) (0xb9400120 | (index) << 10)
#define INSN_BYTES 4
#define NUMBER 8 /* the register */
#define BRANCH_TYPE_BITS (3UL << 10)
#define SET_STREAMING_SVE 0x40b
#define HAS_SVE_REGS 1
#define SIGNAL_BIT(number) (1ULL << ((number)-1))

/* The start of NT_ARM_SVE. The kernel's header for it clashes with the C library's. */
struct vectors_header {
	uint32_t size, max_size;
	uint16_t length, max_length, flags, reserved;
};

struct frame {
	siginfo_t info;
	ucontext_t context;
};

_Static_assert(sizeof(struct frame) <= MAX_STUB_DATA_BYTES, "the stub's data is a signal frame");

uint64_t cpu_pc(const struct user_regs_struct *regs)
{
	return regs->pc;
}

uint64_t cpu_sp(const struct user_regs_struct *regs)
{
	return regs->sp;
}

void cpu_set_pc(struct user_regs_struct *regs, uint64_t pc)
{
	regs->pc = pc;
	regs->pstate &= ~BRANCH_TYPE_BITS;
}

int64_t cpu_result(const struct user_regs_struct *regs)
{
	return (int64_t)regs->regs[0];
}

static long long count_switches(const struct thread *thread)
{
	return system_number(system_line("voluntary_ctxt_switches:", "/proc/%d/status", thread->id),
			     10, -1);
}

/*
 * A call's result takes the place of its first argument, which only /proc shows, and only while the
 * thread sleeps. So one that is just entering such a call gets its EINTR, as from a SIGSTOP.
 */
void cpu_note_call(struct thread *thread)
{
	if (!proc_read_sleep(thread) || !call_may_be_on_socket(thread->call.number))
		return;
	thread->switches = count_switches(thread);
	proc_read_sleep(thread);
}

static bool is_svc(const struct tracee *tracee, uint64_t address)
{
	uint32_t insn = 0;

	tracee_read_some(tracee, address, &insn, sizeof(insn));
	return insn == SVC;
}

static int set_number(const struct thread *thread, long number)
{
	return thread_set_set(thread, NT_ARM_SYSTEM_CALL, &(int){ (int)number }, sizeof(int));
}

static struct system_call call_in(const struct user_regs_struct *regs)
{
	struct system_call call = { .number = (long)regs->regs[NUMBER] };

	memcpy(call.arguments, regs->regs, sizeof(call.arguments));
	return call;
}

static uint64_t caught_signals(const struct thread *thread)
{
	char *line = system_line("SigCgt:", "/proc/%d/status", thread->id);
	uint64_t signals = line ? strtoull(line, NULL, 16) : UINT64_MAX;

	free(line);
	return signals;
}

/*
 * Has a thread that is at an svc make its call, and interrupts that. `*restart` is the call's
 * ERESTART code, or 0 if it has ended, or a handler came first. With `has_failed`, the thread was
 * rewound from an EINTR, which it gets back in that last case.
 */
static int reenter(const struct tracee *tracee, struct thread *thread, bool has_failed,
		   int64_t *restart)
{
	struct system_call call = call_in(&thread->regs);
	bool must_repeat = seccomp_may_refuse_restart(thread, &call, thread->regs.pc + INSN_BYTES);
	struct stop stop = thread_step(tracee, thread, 0);

	*restart = 0;
	while (stop.kind == STOP_SIGNAL && !(caught_signals(thread) & SIGNAL_BIT(stop.signal)))
		stop = thread_step(tracee, thread, stop.signal);
	if (stop.kind == STOP_SIGNAL && has_failed) {
		thread->regs.regs[0] = (uint64_t)-EINTR;
		thread->regs.pc += INSN_BYTES;
		thread_set_regs(thread);
	}
	if (stop.kind == STOP_SIGNAL)
		return thread_settle(tracee, thread, stop.signal);
	if (stop.kind != STOP_CALL)
		return TRACEE_UNSETTLED;
	if (must_repeat) {
		thread->regs.regs[NUMBER] = (uint64_t)call.number;
		set_number(thread, call.number);
		thread_set_regs(thread);
	}
	thread_request(thread, PTRACE_INTERRUPT, 0, 0);
	if (thread_step(tracee, thread, 0).kind != STOP_CALL)
		return TRACEE_UNSETTLED;
	int64_t result = cpu_result(&thread->regs);

	/* The interrupt makes the kernel look at the code, even if pmbpf dies. */
	thread_request(thread, PTRACE_INTERRUPT, 0, 0);
	if ((result == -EINTR && call_fails_on_stop(call.number)) ||
	    (result == -ERESTART_RESTARTBLOCK && must_repeat)) {
		result = -ERESTARTNOHAND;
		thread->regs.regs[0] = (uint64_t)result;
		thread_set_regs(thread);
	}
	if (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK)
		*restart = result;
	return thread_settle(tracee, thread, 0);
}

/*
 * Whether the stop ended the call that was noted. A server may have gone on to make the same call
 * on another socket, so there the stop has to be the thread's only switch since.
 */
static bool was_in_noted_call(const struct thread *thread, const struct system_call *call)
{
	return thread->call.number == call->number && thread->sleep_pc == thread->regs.pc &&
	       thread->sleep_sp == thread->regs.sp &&
	       !memcmp(thread->call.arguments + 1, call->arguments + 1,
		       sizeof(call->arguments) - sizeof(*call->arguments)) &&
	       (!call_may_be_on_socket(call->number) ||
		count_switches(thread) == thread->switches + 1);
}

int cpu_mend_call(const struct tracee *tracee, struct thread *thread)
{
	struct user_regs_struct *regs = &thread->regs;
	struct system_call call = call_in(regs);
	bool is_timed = call.number == SYS_nanosleep || call.number == SYS_clock_nanosleep ||
			call.number == SYS_futex;
	int64_t restart;

	if (is_timed && is_svc(tracee, regs->pc) &&
	    seccomp_may_refuse_restart(thread, &call, regs->pc + INSN_BYTES))
		return reenter(tracee, thread, false, &restart);
	if (cpu_result(regs) != -EINTR || !call_fails_on_stop(call.number) ||
	    !was_in_noted_call(thread, &call))
		return 0;
	regs->regs[0] = thread->call.arguments[0];
	regs->pc -= INSN_BYTES;
	return thread_set_regs(thread) ?: reenter(tracee, thread, true, &restart);
}

bool cpu_parse_frame(const uint8_t *bytes, uint64_t address, struct signal_frame *frame)
{
	const ucontext_t *context = (const ucontext_t *)bytes;
	const struct _aarch64_ctx *first = (const void *)context->uc_mcontext.__reserved;

	(void)address;
	*frame = (struct signal_frame){ context->uc_mcontext.pc, context->uc_mcontext.sp,
					offsetof(ucontext_t, uc_mcontext.pc) };
	return first->magic == FPSIMD_MAGIC && first->size == sizeof(struct fpsimd_context) &&
	       !context->uc_flags && !context->uc_link;
}

static bool has_live_vectors(const struct thread *thread, int set, struct vectors_header *header)
{
	size_t size = sizeof(*header);

	return !thread_get_set(thread, set, header, &size) && header->flags & HAS_SVE_REGS;
}

/* A system call ends streaming mode, and clears what SVE adds to the vector registers. */
int cpu_prepare_detour(const struct tracee *tracee, struct thread *thread, struct detour *detour)
{
	const size_t room = sizeof(((mcontext_t *)NULL)->__reserved) -
			    sizeof(struct fpsimd_context) - sizeof(struct sve_context);
	struct vectors_header header;
	int error = is_svc(tracee, thread->regs.pc)
			    ? reenter(tracee, thread, false, &detour->restart)
			    : 0;

	if (error || has_live_vectors(thread, SET_STREAMING_SVE, &header))
		return error ?: TRACEE_UNSETTLED;
	if (!has_live_vectors(thread, NT_ARM_SVE, &header))
		return 0;
	detour->vectors_size = header.size;
	return header.size > room
		       ? TRACEE_UNSETTLED
		       : thread_get_set(thread, NT_ARM_SVE, detour->vectors, &detour->vectors_size);
}

static int write_frame(const struct thread *thread, struct detour *detour)
{
	ucontext_t *context = &((struct frame *)detour->data)->context;
	mcontext_t *machine = &context->uc_mcontext;
	struct fpsimd_context *simd = (void *)machine->__reserved;
	struct sve_context *sve = (void *)(simd + 1);
	struct user_fpsimd_struct saved;
	size_t size = sizeof(saved);
	int error = thread_get_set(thread, NT_PRFPREG, &saved, &size);

	/* No such flags exist, so the signal stack stays as it is. */
	context->uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;
	memcpy(&context->uc_sigmask, &detour->blocked_signals, sizeof(detour->blocked_signals));
	memcpy(machine->regs, detour->home.regs, sizeof(machine->regs));
	machine->sp = detour->home.sp;
	machine->pc = detour->home.pc;
	machine->pstate = detour->home.pstate;
	*simd = (struct fpsimd_context){
		{ FPSIMD_MAGIC, sizeof(*simd) }, saved.fpsr, saved.fpcr, { 0 }
	};
	memcpy(simd->vregs, saved.vregs, sizeof(simd->vregs));
	if (detour->vectors_size) {
		const struct vectors_header *header = (const void *)detour->vectors;

		size = SVE_SIG_CONTEXT_SIZE(sve_vq_from_vl(header->length));
		memcpy(sve, header, size);
		*sve = (struct sve_context){ .head = { SVE_MAGIC, (size + 15) & ~15U },
					     .vl = header->length };
	}
	detour->data_size = sizeof(struct frame);
	return error;
}

/* Only a sigreturn can jump to any address and leave every register as it should be. */
int cpu_write_stub(const struct thread *thread, struct detour *detour)
{
	uint32_t insns[MAX_STUB_BYTES / INSN_BYTES], *at = insns;
	uint32_t count = (uint32_t)detour->descriptor_count;

	*at++ = SVC;
	*at++ = LDR_X9_AHEAD(4 + 2 * count);
	*at++ = MOV_X8(SYS_close);
	for (uint32_t i = 0; i < count; i++) {
		*at++ = LDR_W0_FROM_X9(i);
		*at++ = SVC;
	}
	*at++ = MOV_X8(SYS_rt_sigreturn);
	*at++ = SVC;
	*at++ = (uint32_t)detour->descriptors_address;
	*at++ = (uint32_t)(detour->descriptors_address >> 32);
	detour->stub_size = (size_t)(at - insns) * INSN_BYTES;
	memcpy(detour->stub, insns, detour->stub_size);
	return write_frame(thread, detour);
}

struct user_regs_struct cpu_enter_stub(const struct detour *detour, const struct system_call *call)
{
	struct user_regs_struct regs = detour->home;

	cpu_set_pc(&regs, detour->stub_address + (call ? 0 : INSN_BYTES));
	regs.sp = detour->data_address;
	regs.regs[0] = 0;
	if (call) {
		regs.regs[NUMBER] = (uint64_t)call->number;
		memcpy(regs.regs, call->arguments, sizeof(call->arguments));
	}
	return regs;
}

/* The kernel restarts a call with the first argument of the last one that the thread made. */
bool cpu_last_call(const struct detour *detour, struct system_call *call)
{
	*call = (struct system_call){ SYS_getpid, { detour->home.regs[0] } };
	return detour->restart;
}

int cpu_end_detour(struct thread *thread, const struct detour *detour)
{
	int error = detour->restart ? 0 : set_number(thread, -1);

	thread->regs = detour->home;
	if (detour->restart) {
		thread->regs.regs[0] = (uint64_t)detour->restart;
		thread->regs.pc += INSN_BYTES;
	}
	if (!error && detour->vectors_size)
		error = thread_set_set(thread, NT_ARM_SVE, detour->vectors, detour->vectors_size);
	return error ?: thread_set_regs(thread);
}

#endif
