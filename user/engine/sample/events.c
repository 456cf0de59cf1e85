#include "engine/sample/events.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/lookup.h"
#include "core/perf.h"
#include "core/system.h"
#include "engine/sample/returns.h"
#include "engine/stacks/records.h"
#include "engine/stacks/threads.h"
#include "target/kernel.h"

#define KIB ((size_t)1024)
#define MAX_RING_BYTES (16384 * KIB)
#define MIN_RING_BYTES (256 * KIB)
#define ALL_RINGS_BYTES (256 * KIB * KIB)
/* A record holds 64 KiB. The kernel copies only what is mapped, and a long copy costs little. */
#define MAX_STACK_BYTES (60 * KIB)
#define MIN_STACK_BYTES (8 * KIB)
/* A ring should last an eighth of a second. */
#define MAX_RING_FILLS_HZ 8
/*
 * A file and a command line must be read while their process exists, but to wake for each new
 * thread slows a program. Where new processes are sampled, the records of any exec are enough to
 * wake.
 */
#define TRACKING_WAKEUP_BYTES 1024
#define EXEC_WAKEUP_BYTES 256
#define MAX_THREAD_ROUNDS 8
/* Of a limit on the slowdown, and less than the budget allows before it pauses the samples. */
#define SAMPLES_SHARE 0.3

static int open_event(const struct perf_event_attr *attribute, int pid, size_t cpu,
		      unsigned long flags)
{
	return perf_open(attribute, pid, (int)cpu, -1, flags);
}

/* A ring belongs to an event of its own, which outlives the threads. BPF can write through it. */
static int add_ring(struct sample_events *events, size_t cpu, size_t size, bool is_for_samples)
{
	bool takes_notes = is_for_samples && events->returns;
	struct perf_event_attr owner =
		software_event(takes_notes ? PERF_COUNT_SW_BPF_OUTPUT : PERF_COUNT_SW_DUMMY);

	owner.disabled = !takes_notes;
	owner.sample_type = RECORD_NOTE_FIELDS;
	owner.sample_period = 1;
	owner.watermark = 1;
	owner.wakeup_watermark =
		is_for_samples ? (uint32_t)(size / 8) : events->tracking_wakeup_bytes;

	int fd = open_event(&owner, takes_notes ? -1 : 0, cpu, 0);
	int error = fd < 0 ? fd : rings_add(&events->rings, fd, cpu, size);

	return !error && takes_notes ? returns_use_ring(events->returns, cpu, fd) : error;
}

static int add_rings(struct sample_events *events, size_t size)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	int error = 0;

	for (size_t i = 0; !error && i < events->cpu_count; i++) {
		error = add_ring(events, events->cpus[i], size, true);
		if (!error)
			error = add_ring(events, events->cpus[i],
					 size / 16 > page ? size / 16 : page, false);
	}
	return error;
}

static int open_rings(struct sample_events *events)
{
	size_t size = MAX_RING_BYTES;
	int error;

	while (size > MIN_RING_BYTES &&
	       (size * events->cpu_count > ALL_RINGS_BYTES ||
		size / 2 > events->sampling.sample_freq * MAX_STACK_BYTES / 4))
		size /= 2;
	while ((error = add_rings(events, size)) == -EPERM || error == -ENOMEM) {
		rings_close(&events->rings);
		size /= 2;
		if (size < MIN_RING_BYTES)
			return log_error(-error,
					 "cannot lock %zu KiB of memory for the samples of each of "
					 "%zu CPUs: run pmbpf with sudo, or raise `ulimit -l`",
					 MIN_RING_BYTES / KIB, events->cpu_count);
	}

	size_t stack = size * MAX_RING_FILLS_HZ / events->sampling.sample_freq / KIB * KIB;
	events->sampling.sample_stack_user = events->copies_error      ? 0
					     : stack > MAX_STACK_BYTES ? MAX_STACK_BYTES
					     : stack < MIN_STACK_BYTES ? MIN_STACK_BYTES
								       : stack;
	log_debug("sampling on %s, with rings of %zu KiB and %u bytes of each stack", events->name,
		  size / KIB, events->sampling.sample_stack_user);
	return error ? sample_events_explain(events, error, "on every CPU",
					     events->returns ? PERF_NEED_CPU : PERF_NEED_SELF)
		     : 0;
}

static void keep_within(struct sample_events *events, double limit, bool is_frequency_given)
{
	struct perf_event_attr *sampling = &events->sampling;

	events->cost = sample_cost_measure(sampling);
	log_debug("a sample costs %.0f ns, and a context switch %.0f ns more",
		  events->cost.sample_ns, events->cost.switch_ns);
	if (!limit || !events->cost.sample_ns)
		return;
	uint64_t most_hz =
		(uint64_t)(SAMPLES_SHARE * limit * NS_PER_SECOND / events->cost.sample_ns);

	if (most_hz >= sampling->sample_freq)
		return;
	/* An odd one is as unlikely to keep step with the program as a prime. */
	sampling->sample_freq = most_hz | 1;
	events->is_slowed = is_frequency_given;
}

/*
 * CPUs' timers with one period would keep step. One's sample then always holds up the thread that
 * another CPU's is waiting for, just as that one is due. So their periods differ, by up to 5%.
 */
static struct perf_event_attr out_of_step(struct perf_event_attr sampling, size_t index)
{
	const double step = 0.0071;
	const size_t period_count = 15;
	size_t steps = (index % period_count + 1) / 2;
	double factor = 1 + (index % 2 ? step : -step) * (double)steps;

	if (sampling.type == PERF_TYPE_SOFTWARE) {
		sampling.sample_period =
			(uint64_t)(factor * NS_PER_SECOND / (double)sampling.sample_freq);
		sampling.freq = 0;
	}
	return sampling;
}

/* On failure, a CPU has both of its events or neither. */
static int open_on_cpus(struct sample_events *events, int pid, unsigned long flags)
{
	for (size_t i = 0; !events->are_given_up && i < events->cpu_count; i++) {
		const struct ring *rings = &events->rings.items[2 * i];
		int tracking = open_event(&events->tracking, pid, events->cpus[i], flags);

		if (tracking < 0)
			return tracking;

		struct perf_event_attr event =
			pid == -1 ? out_of_step(events->sampling, i) : events->sampling;
		int sampling = open_event(&event, pid, events->cpus[i], flags);
		if (sampling < 0) {
			close(tracking);
			return sampling;
		}
		*ARRAY_APPEND(events->fds, events->fd_count) = sampling;
		*ARRAY_APPEND(events->fds, events->fd_count) = tracking;
		if (ioctl(tracking, PERF_EVENT_IOC_SET_OUTPUT, rings[1].fd) ||
		    ioctl(sampling, PERF_EVENT_IOC_SET_OUTPUT, rings[0].fd) ||
		    (events->program_fd >= 0 &&
		     ioctl(sampling, PERF_EVENT_IOC_SET_BPF, events->program_fd)))
			return -errno;
	}
	return 0;
}

static int open_new_threads(struct sample_events *events, int pid, struct map *seen)
{
	size_t count;
	int *tids, error = threads_list(pid, &tids, &count);

	for (size_t i = 0; !error && i < count; i++) {
		struct key key = { (uint64_t)tids[i], 0 };

		if (map_find(seen, key))
			continue;
		map_add(seen, key, sizeof(key));
		error = open_on_cpus(events, tids[i], 0);
		if (error == -ESRCH)
			error = 0;
	}
	free(tids);
	return error;
}

/* A thread that has no events yet may start another, so look until a look finds none. */
int sample_events_add(struct sample_events *events, int pid, bool is_waiting)
{
	struct map seen = { 0 };
	int error = is_waiting ? open_on_cpus(events, pid, 0) : 0;

	for (int round = 0; !is_waiting && !error && round < MAX_THREAD_ROUNDS; round++) {
		size_t known = seen.count;

		error = open_new_threads(events, pid, &seen);
		if (seen.count == known)
			break;
	}
	map_free(&seen);
	/* The tracker is about to learn that it has ended. */
	if (!error || error == -ESRCH || error == -ENOENT)
		return 0;

	char *what = alloc_printf("process %d", pid);
	error = sample_events_explain(events, error, what, PERF_NEED_PROCESS);
	free(what);
	return error;
}

static void close_events(struct sample_events *events)
{
	for (size_t i = 0; i < events->fd_count; i++)
		close(events->fds[i]);
	free(events->fds);
	events->fds = NULL;
	events->fd_count = 0;
}

int sample_events_follow_cgroup(struct sample_events *events)
{
	int fd = events->cgroup ? open(events->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	struct stat status;
	int error = 0;

	if (fd < 0)
		return 0;
	if (fstat(fd, &status) == 0 && status.st_ino != events->cgroup_inode) {
		sample_events_lost(events, &events->earlier_lost[0], &events->earlier_lost[1]);
		close_events(events);
		events->cgroup_inode = status.st_ino;
		error = open_on_cpus(events, fd, PERF_FLAG_PID_CGROUP);
	}
	close(fd);
	if (error == -ENOENT || error == -EBADF)
		return log_error(-error,
				 "cannot sample %s: it lacks the perf_event controller; enable any "
				 "controller in the root's cgroup.subtree_control, or name the "
				 "processes with -p",
				 events->cgroup);
	return error ? sample_events_explain(events, error, events->cgroup, PERF_NEED_CPU) : 0;
}

static int open_scope(struct sample_events *events, const struct tracker *tracker, bool is_filtered)
{
	struct perf_event_attr *sampling = &events->sampling, *tracking = &events->tracking;
	const struct scope *scope = tracker->scope;
	bool from_exec = scope->launched && !is_filtered;

	*tracking = software_event(PERF_COUNT_SW_DUMMY);
	tracking->mmap = tracking->mmap2 = tracking->comm = tracking->comm_exec = tracking->task =
		1;
	/* The machine's own events run on through a switch. */
	if (events->cost.switch_ns && !events->kernel_error &&
	    (scope->count || scope->cgroup.path)) {
		tracking->config = PERF_COUNT_SW_CONTEXT_SWITCHES;
		tracking->sample_period = SWITCHES_PER_RECORD;
		tracking->exclude_kernel = 0;
	}
	sampling->disabled = !events->is_enabled || from_exec;
	events->cgroup = is_filtered ? NULL : alloc_string(scope->cgroup.path);
	if (events->cgroup)
		return sample_events_follow_cgroup(events);
	if (!scope->count || is_filtered) {
		int error = open_on_cpus(events, -1, 0);

		return error ? sample_events_explain(events, error, "every process", PERF_NEED_CPU)
			     : 0;
	}
	tracking->disabled = tracking->enable_on_exec = from_exec;
	sampling->enable_on_exec = from_exec && events->is_enabled;
	sampling->inherit = tracking->inherit = 1;
	sampling->inherit_thread = tracking->inherit_thread = !tracker->options.children;
	return 0;
}

int sample_events_open(const struct engine_options *options, const struct tracker *tracker,
		       int filter_fd, struct sample_events *events)
{
	*events = (struct sample_events){ .is_enabled = !options->paused, .program_fd = filter_fd };
	events->tracking_wakeup_bytes = tracker->options.children || !tracker->scope->count
						? EXEC_WAKEUP_BYTES
						: TRACKING_WAKEUP_BYTES;

	int error = sample_events_choose(events, options);
	if (!error && options->probe && !kernel_check_privileges())
		events->returns = returns_open();
	if (events->returns)
		events->program_fd = returns_program(events->returns);
	if (!error)
		error = open_rings(events);
	if (!error && options->probe)
		keep_within(events, engine_limit(options, tracker->scope), options->frequency_hz);
	return error ? error : open_scope(events, tracker, options->off_cpu);
}

void sample_events_close(struct sample_events *events)
{
	close_events(events);
	rings_close(&events->rings);
	returns_close(events->returns);
	free(events->cgroup);
	free(events->cpus);
}

void sample_events_switch(struct sample_events *events, bool on)
{
	if (on == events->is_enabled)
		return;
	events->is_enabled = on;
	events->sampling.disabled = !on;
	for (size_t i = 0; i < events->fd_count; i += 2)
		ioctl(events->fds[i], on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void sample_events_give_up(struct sample_events *events)
{
	sample_events_lost(events, &events->earlier_lost[0], &events->earlier_lost[1]);
	close_events(events);
	events->are_given_up = true;
}

void sample_events_lost(const struct sample_events *events, uint64_t *samples, uint64_t *others)
{
	*samples = events->earlier_lost[0];
	*others = events->earlier_lost[1];
	for (size_t i = 0; i < events->fd_count; i++) {
		struct {
			uint64_t value, lost;
		} counts;

		if (read(events->fds[i], &counts, sizeof(counts)) == sizeof(counts))
			*(i % 2 ? others : samples) += counts.lost;
	}
}
