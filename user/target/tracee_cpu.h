/* What each architecture supplies for tracing: tracee_cpu_x86_64.c and tracee_cpu_aarch64.c. */
#pragma once

#include "target/tracee_state.h"

#define MAX_STUB_BYTES 256
#define MAX_STUB_DATA_BYTES 4688
#ifdef __aarch64__
#define CPU_STUB_HAS_DATA true
#else
#define CPU_STUB_HAS_DATA false
#endif

uint64_t cpu_pc(const struct user_regs_struct *regs);
uint64_t cpu_sp(const struct user_regs_struct *regs);
void cpu_set_pc(struct user_regs_struct *regs, uint64_t pc);
int64_t cpu_result(const struct user_regs_struct *regs);

/* Just before a thread is interrupted. */
void cpu_note_call(struct thread *thread);
/* Just after it has stopped: sees to it that its system call goes on as if it had not. */
int cpu_mend_call(const struct tracee *tracee, struct thread *thread);

/* How much of a signal frame cpu_parse_frame() looks at. Frames lie at multiples of 16. */
#define FRAME_BYTES 1024UL

struct signal_frame {
	uint64_t pc, sp;
	size_t pc_offset;
};

/* Whether the bytes, which lie at that address, begin the ucontext of a signal frame. */
bool cpu_parse_frame(const uint8_t *bytes, uint64_t address, struct signal_frame *frame);

/*
 * A thread's way through a stub: a system call instruction, and then code that closes some
 * descriptors, and gives the thread back its signal mask and its registers. A thread that is
 * anywhere in it needs no tracer to get home.
 */
struct detour {
	uint64_t stub_address, data_address;
	uint64_t descriptors_address; /* of ints */
	size_t descriptor_count;
	struct user_regs_struct home;
	uint64_t blocked_signals;
	uint8_t stub[MAX_STUB_BYTES];
	_Alignas(16) uint8_t data[MAX_STUB_DATA_BYTES];
	size_t stub_size, data_size;
	int64_t restart; /* arm64: the ERESTART code of the call that it was in, or 0 */
	_Alignas(16) uint8_t vectors[MAX_STUB_DATA_BYTES]; /* arm64: live SVE registers */
	size_t vectors_size;
};

/* Before `home` is taken. TRACEE_UNSETTLED if this thread cannot make a detour now. */
int cpu_prepare_detour(const struct tracee *tracee, struct thread *thread, struct detour *detour);
/* Fills in `stub`, `data` and their sizes. */
int cpu_write_stub(const struct thread *thread, struct detour *detour);
/* The registers with which the stub makes that call; for NULL, with which it skips the call. */
struct user_regs_struct cpu_enter_stub(const struct detour *detour, const struct system_call *call);
/* The call that has to be the detour's last; false if any will do. */
bool cpu_last_call(const struct detour *detour, struct system_call *call);
/* At the exit of that call, sets the registers that take it home. */
int cpu_end_detour(struct thread *thread, const struct detour *detour);
