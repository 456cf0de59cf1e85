#include "target/tracee_thread.h"

#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/system.h"

/* Without the first, the death of pmbpf would turn a stop at a system call into a SIGTRAP. */
#define OPTIONS (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC)
#define PATIENCE_NS (2 * NS_PER_SECOND)
#define SHORTEST_PAUSE_NS 5000

int thread_request(const struct thread *thread, int request, uint64_t address, uint64_t data)
{
	long result = syscall(SYS_ptrace, request, thread->tid, address, data);

	return result < 0 ? -errno : (int)result;
}

int thread_seize(const struct thread *thread)
{
	return thread_request(thread, PTRACE_SEIZE, 0, OPTIONS);
}

int thread_suspend_seccomp(const struct thread *thread)
{
	return thread_request(thread, PTRACE_SETOPTIONS, 0, OPTIONS | PTRACE_O_SUSPEND_SECCOMP);
}

int thread_get_set(const struct thread *thread, int type, void *bytes, size_t *size)
{
	struct iovec vector = { bytes, *size };
	int error = thread_request(thread, PTRACE_GETREGSET, (uint64_t)type, (uintptr_t)&vector);

	*size = vector.iov_len;
	return error;
}

int thread_set_set(const struct thread *thread, int type, const void *bytes, size_t size)
{
	struct iovec vector = { (void *)bytes, size };

	return thread_request(thread, PTRACE_SETREGSET, (uint64_t)type, (uintptr_t)&vector);
}

int thread_get_regs(struct thread *thread)
{
	size_t size = sizeof(thread->regs);
	int error = thread_get_set(thread, NT_PRSTATUS, &thread->regs, &size);

	return error ? error : size == sizeof(thread->regs) ? 0 : TRACEE_FOREIGN;
}

int thread_set_regs(const struct thread *thread)
{
	return thread_set_set(thread, NT_PRSTATUS, &thread->regs, sizeof(thread->regs));
}

/* Returns the si_code, 0 if there is nothing to tell, and -1 if it is not traced. */
static int peek(int tid, int *status)
{
	siginfo_t info = { 0 };

	if (waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL))
		return -1;
	*status = info.si_status;
	return info.si_pid ? info.si_code : 0;
}

void thread_reap(const struct tracee *tracee, int tid)
{
	int status, code = tid == tracee->pid ? 0 : peek(tid, &status);

	if (code > 0 && code != CLD_TRAPPED)
		waitpid(tid, NULL, WNOHANG | __WALL);
}

struct stop thread_poll(const struct tracee *tracee, struct thread *thread)
{
	int status = 0, code = peek(thread->tid, &status);

	if (!code)
		return (struct stop){ .kind = STOP_NOT_YET };
	if (code != CLD_TRAPPED) {
		thread_reap(tracee, thread->tid);
		thread->state = THREAD_GONE;
		return (struct stop){ .kind = STOP_GONE };
	}
	thread->state = THREAD_STOPPED;
	/* A thread that an exec has given another id takes no request until this is consumed. */
	if (status >> 8 == PTRACE_EVENT_EXEC)
		waitid(P_PID, (id_t)thread->tid, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG | __WALL);
	if (status >> 8)
		return (struct stop){ .kind = status >> 8 == PTRACE_EVENT_EXEC ? STOP_EXEC
									       : STOP_TRAP };
	if (status == (SIGTRAP | 0x80))
		return (struct stop){ .kind = STOP_CALL };
	return (struct stop){ STOP_SIGNAL, status };
}

/* Yielding instead would give a busy thread its whole time slice. */
void thread_pause(uint64_t waited_ns)
{
	uint64_t pause_ns = SHORTEST_PAUSE_NS + waited_ns / 8;
	struct timespec pause = timespec_from_ns(pause_ns < NS_PER_MS ? pause_ns : NS_PER_MS);

	nanosleep(&pause, NULL);
}

struct stop thread_wait(const struct tracee *tracee, struct thread *thread)
{
	uint64_t start_ns = monotonic_ns();

	thread->state = THREAD_RUNNING;
	for (;;) {
		struct stop stop = thread_poll(tracee, thread);
		uint64_t waited_ns = monotonic_ns() - start_ns;

		if (stop.kind != STOP_NOT_YET || waited_ns > PATIENCE_NS)
			return stop;
		thread_pause(waited_ns);
	}
}

struct stop thread_step(const struct tracee *tracee, struct thread *thread, int signal)
{
	struct stop stop;

	do {
		thread_request(thread, PTRACE_SYSCALL, 0, (uint64_t)signal);
		signal = 0;
		stop = thread_wait(tracee, thread);
	} while (stop.kind == STOP_TRAP);
	if (thread->state == THREAD_STOPPED && thread_get_regs(thread))
		stop.kind = STOP_GONE;
	return stop;
}

int thread_settle(const struct tracee *tracee, struct thread *thread, int signal)
{
	struct stop stop = { .signal = signal };

	do {
		thread_request(thread, PTRACE_INTERRUPT, 0, 0);
		thread_request(thread, PTRACE_CONT, 0, (uint64_t)stop.signal);
		stop = thread_wait(tracee, thread);
	} while (stop.kind == STOP_SIGNAL);
	return stop.kind == STOP_TRAP ? thread_get_regs(thread) : TRACEE_UNSETTLED;
}

/* A word at a time, and never one that reaches into a page that is not meant. */
static int poke(const struct thread *thread, uint64_t address, const uint8_t *bytes, size_t size)
{
	for (size_t length; size; address += length, bytes += length, size -= length) {
		uint64_t word, start = address,
			       last = (address | (uint64_t)(getpagesize() - 1)) - 7;

		start = start < last ? start : last;
		length = sizeof(word) - (address - start);
		length = length < size ? length : size;
		if (thread_request(thread, PTRACE_PEEKDATA, start, (uintptr_t)&word))
			return TRACEE_UNWRITABLE;
		memcpy((uint8_t *)&word + (address - start), bytes, length);
		if (thread_request(thread, PTRACE_POKEDATA, start, word))
			return TRACEE_UNWRITABLE;
	}
	return 0;
}

/* With proc_mem.force_override=never (Linux 6.12), /proc writes only to what is writable. */
int thread_write(const struct tracee *tracee, uint64_t address, const void *bytes, size_t size)
{
	ssize_t length = pwrite(tracee->memory_fd, bytes, size, (off_t)address);

	if ((size_t)length == size)
		return 0;
	if (!length)
		return TRACEE_ENDED;
	for (size_t i = 0; i < tracee->thread_count; i++) {
		if (tracee->threads[i].state == THREAD_STOPPED)
			return poke(&tracee->threads[i], address, bytes, size);
	}
	return TRACEE_UNWRITABLE;
}
