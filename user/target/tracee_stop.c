#include "target/tracee_stop.h"

#include <linux/ptrace.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"
#include "target/tracee_cpu.h"
#include "target/tracee_proc.h"
#include "target/tracee_thread.h"

/* After this long, /proc is asked what keeps a thread. */
#define PROMPT_NS (NS_PER_MS / 2)
#define STOP_PATIENCE_NS NS_PER_SECOND

static bool is_known(const struct tracee *tracee, int id)
{
	for (size_t i = 0; i < tracee->thread_count; i++) {
		if (tracee->threads[i].id == id)
			return true;
	}
	return false;
}

/* A thread that has ended is noted too: the first stays listed as long as the process lives. */
static int seize(struct tracee *tracee, int id, int tid, bool is_guest)
{
	struct thread thread = { .tid = tid, .id = id, .is_guest = is_guest, .call.number = -1 };
	int error = thread_seize(&thread);

	if (error == -EPERM && !proc_has_ended(id))
		return system_number(system_line("TracerPid:", "/proc/%d/status", id), 10, 0)
			       ? TRACEE_TRACED
			       : TRACEE_FORBIDDEN;
	if (error && error != -EPERM && error != -ESRCH)
		return TRACEE_FORBIDDEN;
	thread.state = error ? THREAD_GONE : THREAD_RUNNING;
	*ARRAY_APPEND(tracee->threads, tracee->thread_count) = thread;
	return 0;
}

static int seize_new(struct tracee *tracee, const int *ids, size_t count, bool are_guests)
{
	size_t first = tracee->thread_count;
	int error = 0;

	for (size_t i = 0; !error && i < count; i++) {
		if (!is_known(tracee, ids[i]))
			error = seize(tracee, ids[i], proc_own_id(ids[i], tracee->namespace_depth),
				      are_guests);
	}
	for (size_t i = first; !error && i < tracee->thread_count; i++) {
		if (tracee->threads[i].state == THREAD_RUNNING) {
			cpu_note_call(&tracee->threads[i]);
			thread_request(&tracee->threads[i], PTRACE_INTERRUPT, 0, 0);
		}
	}
	return error;
}

static bool may_await_vfork(const struct thread *thread)
{
#ifdef SYS_vfork
	if (thread->call.number == SYS_vfork)
		return true;
#endif
	return thread->call.number == SYS_clone || thread->call.number == SYS_clone3;
}

/* The child of a vfork runs the very code that is to change. */
static int seize_guests(struct tracee *tracee, const struct thread parent)
{
	char *line = system_line("", "/proc/%d/task/%d/children", parent.id, parent.id), *at = line;
	int error = line ? 0 : TRACEE_UNSETTLED;

	for (int id; !error && (id = (int)strtol(at, &at, 10)) > 0;) {
		if (proc_shares_memory(id, parent.id))
			error = seize_new(tracee, &id, 1, true);
	}
	free(line);
	return error;
}

static int take_stop(struct tracee *tracee, struct thread *thread, bool is_late)
{
	struct stop stop = thread_poll(tracee, thread);

	if (stop.kind == STOP_TRAP) {
		int error = thread_get_regs(thread) ?: cpu_mend_call(tracee, thread);

		return error == -ESRCH ? TRACEE_UNSETTLED : error;
	}
	if (stop.kind == STOP_EXEC && !thread->is_guest)
		return TRACEE_UNSETTLED;
	if (stop.kind == STOP_EXEC) {
		thread_request(thread, PTRACE_DETACH, 0, 0);
		thread->state = THREAD_GONE;
	} else if (stop.kind == STOP_SIGNAL) {
		/* Any stop uses up the interrupt. The next comes before the handler runs. */
		thread_request(thread, PTRACE_INTERRUPT, 0, 0);
		thread_request(thread, PTRACE_CONT, 0, (uint64_t)stop.signal);
		thread->state = THREAD_RUNNING;
	} else if (stop.kind == STOP_NOT_YET && is_late) {
		struct thread now = *thread;

		if (proc_has_ended(thread->id)) {
			thread->state = THREAD_GONE;
		} else if (proc_state(thread->id) == 'D' && proc_read_sleep(&now)) {
			*thread = now;
			thread->state = THREAD_ASLEEP;
			if (may_await_vfork(thread))
				return seize_guests(tracee, *thread);
		}
	}
	return 0;
}

/* After an error it still sees to the other threads, whose calls have been interrupted. */
static int await_stops(struct tracee *tracee)
{
	uint64_t start_ns = monotonic_ns();
	int error = 0;

	for (;;) {
		uint64_t waited_ns = monotonic_ns() - start_ns;
		bool is_done = true;

		for (size_t i = 0; i < tracee->thread_count; i++) {
			if (tracee->threads[i].state != THREAD_RUNNING)
				continue;
			int problem = take_stop(tracee, &tracee->threads[i], waited_ns > PROMPT_NS);

			error = error ?: problem;
			is_done &= tracee->threads[i].state != THREAD_RUNNING;
		}
		if (is_done)
			return error;
		if (waited_ns > STOP_PATIENCE_NS)
			return -ETIMEDOUT;
		thread_pause(waited_ns);
	}
}

/* A listing can skip a thread while another exits, so only one with nothing new in it is final. */
int threads_stop(struct tracee *tracee)
{
	size_t known, count;
	int error;

	do {
		int *ids = proc_list(&count, "/proc/%d/task", tracee->id);

		known = tracee->thread_count;
		error = count ? seize_new(tracee, ids, count, false) : TRACEE_UNSETTLED;
		free(ids);
		if (error)
			return error;
		error = await_stops(tracee);
	} while (!error && tracee->thread_count > known);
	return error ?: tracee_refresh(tracee);
}

void threads_release(struct tracee *tracee)
{
	for (size_t i = 0; i < tracee->thread_count; i++) {
		struct thread *thread = &tracee->threads[i];

		if (thread->state == THREAD_ASLEEP)
			take_stop(tracee, thread, false);
		if (thread->state == THREAD_STOPPED)
			thread_request(thread, PTRACE_DETACH, 0, 0);
	}
	tracee->thread_count = 0;
}

int threads_seize_one(struct tracee *tracee, int tid)
{
	size_t count;
	int *ids = proc_list(&count, "/proc/%d/task", tracee->id), error = TRACEE_ENDED;

	for (size_t i = 0; i < count; i++) {
		if (proc_own_id(ids[i], tracee->namespace_depth) == tid)
			error = seize_new(tracee, &ids[i], 1, false);
	}
	free(ids);
	error = error ?: await_stops(tracee);
	/* It waits for a child of vfork, which must not stay stopped for an exec that never comes.
	 */
	if (!error && tracee->thread_count > 1)
		return TRACEE_UNSETTLED;
	return error ?: tracee->threads[0].state == THREAD_GONE ? TRACEE_ENDED : 0;
}

static bool exec_has_failed(const struct thread *thread, bool *is_in_exec)
{
	struct ptrace_syscall_info info = { 0 };

	thread_request(thread, PTRACE_GET_SYSCALL_INFO, sizeof(info), (uintptr_t)&info);
	if (info.op == PTRACE_SYSCALL_INFO_ENTRY)
		*is_in_exec = info.entry.nr == SYS_execve || info.entry.nr == SYS_execveat;
	/* Its restart codes are beyond any errno. */
	return info.op == PTRACE_SYSCALL_INFO_EXIT && *is_in_exec && info.exit.rval > -512;
}

int threads_follow_exec(struct tracee *tracee)
{
	struct thread *thread = &tracee->threads[0];
	uint64_t last_ns = monotonic_ns();
	bool is_in_exec = false;

	for (uint64_t now_ns; (now_ns = monotonic_ns()) < tracee->exec_deadline_ns;) {
		struct stop stop = thread_poll(tracee, thread);

		if (stop.kind == STOP_GONE && thread->tid == tracee->pid)
			return TRACEE_ENDED;
		if (stop.kind == STOP_GONE) {
			/* An exec gives the thread the process's id. */
			thread->tid = tracee->pid;
		} else if (stop.kind == STOP_EXEC) {
			int error = thread_settle(tracee, thread, 0) ?: tracee_refresh(tracee);

			thread->id = tracee->id;
			return error;
		} else if (stop.kind == STOP_NOT_YET) {
			thread_pause(now_ns - last_ns);
		} else if (stop.kind == STOP_CALL && exec_has_failed(thread, &is_in_exec)) {
			break;
		} else {
			thread_request(thread, PTRACE_SYSCALL, 0, (uint64_t)stop.signal);
			thread->state = THREAD_RUNNING;
			last_ns = now_ns;
		}
	}
	return -ENOEXEC;
}
