#include "target/tracee.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"
#include "target/procfs.h"
#include "target/tracee_calls.h"
#include "target/tracee_proc.h"
#include "target/tracee_stop.h"
#include "target/tracee_thread.h"

#define REAP_INTERVAL_NS (20 * NS_PER_MS)
#define EXEC_PATIENCE_NS (10 * NS_PER_SECOND)
#define URGENT_NICE (-20)
#define STAT_ARGUMENTS_START 48
#define STAT_ARGUMENTS_END 49

static bool is_tracer(const struct tracee *tracee)
{
	return tracee->tracer.is_running && pthread_equal(tracee->tracer.thread, pthread_self());
}

/* The threads that it wakes must not take its CPU while others still wait for it. */
static void *serve(void *argument)
{
	struct tracee *tracee = argument;
	struct tracer *tracer = &tracee->tracer;

	tracer->tid = gettid();
	prctl(PR_SET_TIMERSLACK, 1UL);
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		setpriority(PRIO_PROCESS, 0, URGENT_NICE);
	while (!TEMP_FAILURE_RETRY(sem_wait(&tracer->begun)) && tracer->job) {
		tracer->result = tracer->job(tracee, tracer->context);
		sem_post(&tracer->done);
	}
	threads_release(tracee);
	return NULL;
}

static int begin_job(struct tracee *tracee, int (*job)(struct tracee *, void *), void *context)
{
	struct tracer *tracer = &tracee->tracer;

	if (!tracer->is_running) {
		sigset_t all, former;

		sem_init(&tracer->begun, 0, 0);
		sem_init(&tracer->done, 0, 0);
		/* A file that shrinks under its mapping raises SIGBUS, which has a handler. */
		sigfillset(&all);
		sigdelset(&all, SIGBUS);
		pthread_sigmask(SIG_SETMASK, &all, &former);
		tracer->is_running = !pthread_create(&tracer->thread, NULL, serve, tracee);
		pthread_sigmask(SIG_SETMASK, &former, NULL);
		if (!tracer->is_running)
			return -EUSERS;
	}
	tracer->job = job;
	tracer->context = context;
	sem_post(&tracer->begun);
	return 0;
}

/*
 * An exec waits until the threads that it has killed are reaped, and a seize waits for the exec. So
 * the tracer cannot be the only one to reap.
 */
static int await_job(struct tracee *tracee)
{
	for (;;) {
		struct timespec deadline = timespec_from_ns(monotonic_ns() + REAP_INTERVAL_NS);
		size_t count;

		if (!sem_clockwait(&tracee->tracer.done, CLOCK_MONOTONIC, &deadline))
			break;
		int *ids = proc_list(&count, "/proc/%d/task", tracee->id);

		for (size_t i = 0; i < count; i++)
			thread_reap(tracee, proc_own_id(ids[i], tracee->namespace_depth));
		free(ids);
	}
	tracee->tracer.job = NULL;
	return tracee->tracer.result;
}

static void end_tracer(struct tracee *tracee)
{
	struct tracer *tracer = &tracee->tracer;

	if (!tracer->is_running)
		return;
	tracee->exec_deadline_ns = 0;
	if (tracer->job)
		await_job(tracee);
	sem_post(&tracer->begun);
	pthread_join(tracer->thread, NULL);
	/* A join returns before the kernel has let go of the thread's tracees. */
	while (!tgkill(getpid(), tracer->tid, 0))
		thread_pause(0);
	tracer->is_running = tracee->is_at_exec = false;
}

int tracee_open(int pid, struct tracee **result)
{
	struct tracee *tracee = alloc_zeroed(1, sizeof(*tracee));

	tracee->pid = pid;
	tracee->memory_fd = -1;
	tracee->namespace_depth = proc_namespace_depth();
	int error = tracee_refresh(tracee);

	*result = error ? NULL : tracee;
	if (error)
		free(tracee);
	return error;
}

void tracee_close(struct tracee *tracee)
{
	if (!tracee)
		return;
	end_tracer(tracee);
	close(tracee->memory_fd);
	free(tracee->threads);
	free(tracee);
}

static int seize_job(struct tracee *tracee, void *tid)
{
	return threads_seize_one(tracee, *(int *)tid);
}

static int follow_job(struct tracee *tracee, void *unused)
{
	(void)unused;
	return threads_follow_exec(tracee);
}

int tracee_expect_exec(struct tracee *tracee, int tid)
{
	int error = begin_job(tracee, seize_job, &tid) ?: await_job(tracee);

	tracee->exec_deadline_ns = UINT64_MAX;
	if (!error)
		return begin_job(tracee, follow_job, NULL);
	end_tracer(tracee);
	return error;
}

int tracee_await_exec(struct tracee *tracee)
{
	tracee->exec_deadline_ns = monotonic_ns() + EXEC_PATIENCE_NS;
	int error = tracee->tracer.job ? await_job(tracee) : -ENOEXEC;

	tracee->is_at_exec = !error;
	if (error)
		end_tracer(tracee);
	return error;
}

struct pause {
	int (*work)(void *context);
	void *context;
	uint64_t length_ns;
};

static int pause_job(struct tracee *tracee, void *argument)
{
	struct pause *pause = argument;
	uint64_t start_ns = monotonic_ns();
	int error = tracee->is_at_exec ? 0 : threads_stop(tracee);

	error = error ?: pause->work(pause->context);
	if (!tracee->is_at_exec)
		threads_release(tracee);
	pause->length_ns = monotonic_ns() - start_ns;
	return error;
}

int tracee_while_stopped(struct tracee *tracee, int (*work)(void *context), void *context,
			 uint64_t *paused_ns)
{
	struct pause pause = { work, context, 0 };
	int error = begin_job(tracee, pause_job, &pause) ?: await_job(tracee);

	if (!tracee->is_at_exec)
		end_tracer(tracee);
	*paused_ns += pause.length_ns;
	return error;
}

int tracee_read(struct tracee *tracee, uint64_t address, void *bytes, size_t size)
{
	ssize_t length = pread(tracee->memory_fd, bytes, size, (off_t)address);

	return (size_t)length == size ? 0 : length ? -EFAULT : TRACEE_ENDED;
}

struct write {
	struct tracee *tracee;
	uint64_t address;
	const void *bytes;
	size_t size;
};

static int write_work(void *argument)
{
	const struct write *write = argument;

	return thread_write(write->tracee, write->address, write->bytes, write->size);
}

int tracee_write(struct tracee *tracee, uint64_t address, const void *bytes, size_t size)
{
	struct write write = { tracee, address, bytes, size };
	uint64_t paused_ns = 0;
	int error = write_work(&write);

	if (error != TRACEE_UNWRITABLE || is_tracer(tracee))
		return error;
	return tracee_while_stopped(tracee, write_work, &write, &paused_ns);
}

struct trial {
	const struct tracee *tracee;
	const long *calls;
	size_t count;
};

static int trial_work(void *argument)
{
	const struct trial *trial = argument;

	for (size_t i = 0; i < trial->tracee->thread_count; i++) {
		const struct thread *thread = &trial->tracee->threads[i];

		for (size_t j = 0; thread->state != THREAD_GONE && j < trial->count; j++) {
			if (!seccomp_allows(thread, trial->calls[j]))
				return -EPERM;
		}
	}
	return trial->tracee->thread_count ? 0 : -ESRCH;
}

bool tracee_may_call(struct tracee *tracee, const long *calls, size_t count)
{
	struct trial trial = { tracee, calls, count };
	uint64_t paused_ns = 0;

	if (!proc_has_capability(CAP_SYS_ADMIN))
		return false;
	return !(is_tracer(tracee) ? trial_work(&trial)
				   : tracee_while_stopped(tracee, trial_work, &trial, &paused_ns));
}

bool tracee_needs_shelter(const struct tracee *tracee)
{
	if (tracee->is_at_exec || !proc_has_capability(CAP_SYS_ADMIN))
		return false;
	size_t count;
	int *ids = proc_list(&count, "/proc/%d/task", tracee->id);
	bool is_filtered = false;

	for (size_t i = 0; !is_filtered && i < count; i++)
		is_filtered = seccomp_is_foreign(ids[i]);
	free(ids);
	return is_filtered;
}

int tracee_in_shelter(int (*work)(void *context), void *context)
{
	int ends[2], result = TRACEE_UNSETTLED;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	int child = fork();

	if (!child) {
		tracee_leave_pmbpf();
		result = work(context);
		_exit(write(ends[1], &result, sizeof(result)) < 0);
	}
	close(ends[1]);
	if (child < 0)
		result = -EUSERS;
	else if (TEMP_FAILURE_RETRY(read(ends[0], &result, sizeof(result))) >= 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	close(ends[0]);
	return result;
}

/* `pkill -f` reads the arguments, which lie in the memory that the child has a copy of. */
void tracee_leave_pmbpf(void)
{
	static const char name[] = "patch-guardian";
	struct procfs self = { .id = proc_self() };
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, name);
	char *start = (char *)procfs_stat(&self, (enum stat_field)STAT_ARGUMENTS_START);
	char *end = (char *)procfs_stat(&self, (enum stat_field)STAT_ARGUMENTS_END);

	if (start && end > start)
		strncpy(start, name, (size_t)(end - start - 1));
}
