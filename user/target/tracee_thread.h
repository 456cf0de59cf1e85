/* Requests to one traced thread. Only the tracer may make them. */
#pragma once

#include "target/tracee_state.h"

enum stop_kind {
	STOP_NOT_YET,
	STOP_TRAP, /* on its way to user mode, before any signal is delivered */
	STOP_SIGNAL,
	STOP_CALL, /* at the entry or the exit of a system call */
	STOP_EXEC,
	STOP_GONE,
};

struct stop {
	enum stop_kind kind;
	int signal;
};

/* As ptrace(2), but it returns a negative errno. */
int thread_request(const struct thread *thread, int request, uint64_t address, uint64_t data);
int thread_seize(const struct thread *thread);
/* Until the next seize. It takes CAP_SYS_ADMIN, and a pmbpf that has no filter itself. */
int thread_suspend_seccomp(const struct thread *thread);
/* `*size` is the room, and then what was read. */
int thread_get_set(const struct thread *thread, int type, void *bytes, size_t *size);
int thread_set_set(const struct thread *thread, int type, const void *bytes, size_t size);
/* These two copy `thread->regs`. */
int thread_get_regs(struct thread *thread);
int thread_set_regs(const struct thread *thread);

/* Why it is stopped. The stop is not consumed, so a signal is still delivered if pmbpf dies. */
struct stop thread_poll(const struct tracee *tracee, struct thread *thread);
/* Between two polls. It sleeps the longer, the longer the wait has been. */
void thread_pause(uint64_t waited_ns);
/* STOP_NOT_YET if that takes longer than any thread that can run should need. */
struct stop thread_wait(const struct tracee *tracee, struct thread *thread);
/* Resumes it until its next STOP_CALL or STOP_SIGNAL, and reads its registers. */
struct stop thread_step(const struct tracee *tracee, struct thread *thread, int signal);
/* Takes it from any stop to a STOP_TRAP, with none of its code run, and reads its registers. */
int thread_settle(const struct tracee *tracee, struct thread *thread, int signal);
/* Reaps the thread if it has ended, unless its status is the process's. */
void thread_reap(const struct tracee *tracee, int tid);

/* As tracee_write(), but it stops nothing. */
int thread_write(const struct tracee *tracee, uint64_t address, const void *bytes, size_t size);
