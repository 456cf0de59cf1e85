#include "engine/sample/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/perf.h"
#include "core/perf_refusal.h"
#include "core/system.h"
#include "engine/sample/events.h"
#include "engine/sample/kernel_names.h"
#include "engine/stacks/unwinder.h"

#define TICK_NS (25 * NS_PER_MS)
#define TICKS_PER_SWEEP 16
#define MANY_STARTS 50
/* Roughly what it takes to copy an event for a new thread, and to free it. */
#define INHERIT_NS 2000
#define MAX_KERNEL_DEPTH 128
/* Below this share of the samples, truncated stacks are counted but not warned of. */
#define NOTABLE_SHARE 0.01

struct sampler {
	struct engine_options options;
	struct tracker *tracker;
	struct sample_events events;
	const char *kernel_refusal; /* NULL if kernel mode is sampled */
	int epoll_fd, timer_fd;
	uint64_t ticks;
	bool is_on, has_rival_events, has_new_child;
	int error; /* of the tracker, while records were drained */
	struct stacks stacks;
	struct tasks tasks;
	struct kernel_names kernel_names;
	uint32_t truncated_frame, probes_frame, kernel_frame;
	uint64_t ends[UNWOUND_END_COUNT]; /* samples, by how their unwinding ended */
	uint64_t lost, lost_at_reset, lost_others;
	uint64_t taken, heirs, switches, sampled_switches; /* since the start */
	enum sampling_state limited;
	uint64_t paused_ticks, counted_ticks;
	uint64_t starts; /* of sampled threads */
	bool was_throttled;
};

/* Returns how many, the running function first. */
static size_t kernel_frames(struct sampler *sampler, const struct sample *sample, uint32_t *frames,
			    struct kernel_place *any)
{
	const struct addresses *chain = &sample->kernel_chain;
	size_t depth = 0;

	for (size_t i = 0; i < chain->count && i < MAX_KERNEL_DEPTH; i++) {
		struct kernel_place place = kernel_names_find(
			&sampler->kernel_names, &sampler->stacks, chain->items[i] - (i > 0));
		uint32_t frame = place.is_known ? place.frame : sampler->kernel_frame;

		any->is_probes |= place.is_probes && sampler->options.probe;
		any->is_exec |= place.is_exec;
		if (place.is_known || !depth || frames[depth - 1] != frame)
			frames[depth++] = frame;
	}
	if (!depth && sample->is_in_kernel)
		frames[depth++] = sampler->kernel_frame;
	return depth;
}

/* A kernel thread has none, and neither has a process in the middle of exec or late in exit. */
static bool has_user_stack(struct tasks *tasks, struct sampled_process *process,
			   const struct sample *sample)
{
	if (process->is_in_exec &&
	    (!sample->is_in_kernel || tasks_place(tasks, process, sample->ip)))
		process->is_in_exec = false;
	return !sample->is_in_kernel || (sample->ip && !process->is_in_exec &&
					 (sample->user_chain.count || sample->stack.size));
}

static void unwind(struct tasks *tasks, const struct sample *sample, struct kernel_place kernel,
		   struct unwound *unwound)
{
	struct sampled_process *process = tasks_process(tasks, sample->pid);

	if (kernel.is_exec || !has_user_stack(tasks, process, sample)) {
		unwound->end = UNWOUND_WHOLE;
		unwound->depth = 0;
		unwound->is_in_probes = false;
		return;
	}
	unwinder_run(tasks, process, sample, kernel.is_probes, unwound);
	if (unwound->end == UNWOUND_NO_CODE && tasks_refresh(tasks, process))
		unwinder_run(tasks, process, sample, kernel.is_probes, unwound);
}

static void count_sample(struct sampler *sampler, const struct sample *sample)
{
	uint32_t frames[MAX_KERNEL_DEPTH + UNWOUND_MAX_DEPTH + 1];
	struct unwound unwound;
	struct kernel_place kernel = { 0 };
	size_t depth = kernel_frames(sampler, sample, frames, &kernel);

	unwind(&sampler->tasks, sample, kernel, &unwound);
	if (sampler->options.probe && unwound_is_held(&sampler->stacks, &unwound))
		return;
	if (kernel.is_probes || unwound.is_in_probes) {
		frames[0] = sampler->probes_frame;
		depth = 1;
		unwound.end = unwound.end == UNWOUND_WHOLE ? UNWOUND_WHOLE : UNWOUND_IN_PROBES;
	}
	memcpy(frames + depth, unwound.frames, unwound.depth * sizeof(*frames));
	depth += unwound.depth;
	if (unwound.end != UNWOUND_WHOLE)
		frames[depth++] = sampler->truncated_frame;
	sampler->ends[unwound.end]++;

	uint32_t task = tasks_number(&sampler->tasks, sample->pid > 0 ? sample->pid : 0,
				     sample->tid > 0 ? sample->tid : 0);
	stacks_count(&sampler->stacks, task, frames, depth, sample->weight);
}

static void take_record(void *context, size_t cpu, const struct perf_event_header *record,
			const struct perf_event_header *note)
{
	struct sampler *sampler = context;
	struct tasks *tasks = &sampler->tasks;

	if (record->type == PERF_RECORD_SAMPLE &&
	    record->size == sizeof(*record) + RECORD_ID_BYTES) {
		sampler->switches += SWITCHES_PER_RECORD;
		sampler->sampled_switches += sampler->events.is_enabled ? SWITCHES_PER_RECORD : 0;
	} else if (record->type == PERF_RECORD_SAMPLE) {
		struct sample sample;

		sampler->taken++;
		if (sampler->is_on && record_read_sample(record, note, &sample) &&
		    !(sampler->has_rival_events &&
		      tasks_is_second_event(tasks, sample.tid, cpu, sample.event_id)))
			count_sample(sampler, &sample);
	} else if (record->type == PERF_RECORD_MMAP2) {
		struct mapping mapping;
		int pid = record_read_mapping(record, &mapping);

		tasks_map(tasks, pid, &mapping);
		free(mapping.path);
	} else if (record->type == PERF_RECORD_FORK) {
		const struct record_fork *fork = (const void *)record;
		bool is_sampled =
			fork->pid == fork->parent_pid || !sampler->events.sampling.inherit_thread;

		sampler->starts += sampler->is_on && is_sampled;
		sampler->heirs += sampler->events.sampling.inherit && is_sampled;
		sampler->has_new_child |= fork->pid != fork->parent_pid;
		if (fork->pid != fork->parent_pid && !sampler->error)
			sampler->error = tracker_note_child(sampler->tracker, fork->pid);
		tasks_fork(tasks, fork->pid, fork->tid, fork->parent_pid, fork->parent_tid);
	} else if (record->type == PERF_RECORD_COMM) {
		const struct record_name *name = (const void *)record;

		tasks_rename(tasks, name->pid, name->tid, name->name,
			     record->misc & PERF_RECORD_MISC_COMM_EXEC);
	} else if (record->type == PERF_RECORD_THROTTLE) {
		sampler->was_throttled = true;
	}
}

static int watch(const struct sampler *sampler, int fd)
{
	struct epoll_event event = { .events = EPOLLIN };

	return epoll_ctl(sampler->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

static int watch_rings(struct sampler *sampler)
{
	const struct timespec period = { .tv_nsec = TICK_NS };
	const struct rings *rings = &sampler->events.rings;

	sampler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	sampler->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

	bool failed = sampler->epoll_fd < 0 || sampler->timer_fd < 0 ||
		      timerfd_settime(sampler->timer_fd, 0, &(struct itimerspec){ period, period },
				      NULL) ||
		      watch(sampler, sampler->timer_fd);
	for (size_t i = 0; !failed && i < rings->count; i++)
		failed = watch(sampler, rings->items[i].fd);
	return failed ? log_error(errno, "cannot wait for samples: %s", strerror(errno)) : 0;
}

static void *sampler_open(const struct engine_context *context)
{
	const struct scope *scope = context->tracker->scope;

	if (!context->options.sample)
		return NULL;
	struct sampler *sampler = alloc_zeroed(1, sizeof(*sampler));

	sampler->options = context->options;
	sampler->tracker = context->tracker;
	sampler->epoll_fd = sampler->timer_fd = -1;
	sampler->has_rival_events = scope->count && !scope->launched;
	stacks_init(&sampler->stacks);
	sampler->tasks.binaries.stacks = &sampler->stacks;
	sampler->tasks.binaries.probe_code = &context->tracker->probe_code;
	sampler->tasks.binaries.symbol_files = context->tracker->options.symbol_files;
	sampler->stacks.keeps_lines = context->options.lines;
	sampler->stacks.keeps_listings = context->options.listings;
	sampler->stacks.has_waits = context->options.off_cpu;
	sampler->truncated_frame = stacks_mark(&sampler->stacks, TRUNCATED_NAME);
	sampler->probes_frame = stacks_mark(&sampler->stacks, "[probes]");
	sampler->kernel_frame = stacks_mark(&sampler->stacks, KERNEL_MODULE);
	return sampler;
}

static int sampler_load(void *engine)
{
	struct sampler *sampler = engine;

	kernel_names_read(&sampler->kernel_names);
	int error = sample_events_open(&sampler->options, sampler->tracker, &sampler->events);

	if (!error && sampler->events.kernel_error)
		sampler->kernel_refusal =
			perf_refusal(sampler->events.kernel_error, PERF_NEED_KERNEL)
				?: strerror(-sampler->events.kernel_error);
	return error ? error : watch_rings(sampler);
}

static int sampler_process_event(void *engine, const struct process_event *event)
{
	struct sampler *sampler = engine;
	const struct scope *scope = sampler->tracker->scope;

	if (event->type != PROCESS_FOUND || !scope->count)
		return 0;
	int error = sample_events_add(&sampler->events, event->pid, scope->launched);

	/* After the events, so that nothing is mapped unseen in between. */
	if (!error && !scope->launched)
		tasks_process(&sampler->tasks, event->pid);
	return error;
}

static void sampler_close(void *engine)
{
	struct sampler *sampler = engine;

	if (sampler->epoll_fd >= 0)
		close(sampler->epoll_fd);
	if (sampler->timer_fd >= 0)
		close(sampler->timer_fd);
	sample_events_close(&sampler->events);
	tasks_free(&sampler->tasks);
	kernel_names_free(&sampler->kernel_names);
	stacks_free(&sampler->stacks);
	free(sampler);
}

static int sampler_fd(void *engine)
{
	return ((struct sampler *)engine)->epoll_fd;
}

static int sampler_drain(void *engine)
{
	struct sampler *sampler = engine;
	uint64_t expirations;

	/* A child that has ended by now may have started another since the rings were read. */
	do {
		sampler->has_new_child = false;
		rings_drain(&sampler->events.rings, take_record, sampler);
	} while (sampler->has_new_child && sampler->tracker->options.children &&
		 sampler->tracker->scope->count && !tracker_has_children(sampler->tracker));
	if (read(sampler->timer_fd, &expirations, sizeof(expirations)) <= 0)
		return sampler->error;
	sampler->counted_ticks += sampler->is_on ? expirations : 0;
	sampler->paused_ticks +=
		sampler->is_on && sampler->limited != SAMPLING_ON ? expirations : 0;
	sample_events_follow_cgroup(&sampler->events);
	if (++sampler->ticks % TICKS_PER_SWEEP == 0)
		tasks_sweep(&sampler->tasks);
	return sampler->error;
}

/* Asking interrupts the CPUs that the threads run on, so it is not done without cause. */
static void drain_and_count_lost(struct sampler *sampler)
{
	sampler_drain(sampler);
	if (sampler->events.rings.was_full)
		sample_events_lost(&sampler->events, &sampler->lost, &sampler->lost_others);
	sampler->events.rings.was_full = false;
}

static int sampler_reset(void *engine)
{
	struct sampler *sampler = engine;

	drain_and_count_lost(sampler);
	stacks_reset(&sampler->stacks);
	tasks_forget_numbers(&sampler->tasks);
	memset(sampler->ends, 0, sizeof(sampler->ends));
	sampler->lost_at_reset = sampler->lost;
	sampler->starts = sampler->paused_ticks = sampler->counted_ticks = 0;
	sampler->was_throttled = false;
	return 0;
}

static int sampler_set_state(void *engine, enum engine_state state)
{
	struct sampler *sampler = engine;
	bool on = state == ENGINE_COUNTING;

	/* The events are enabled from the load, since a thread that starts during a switch can miss
	 * it. */
	if (on && sampler->events.is_enabled)
		sampler_reset(sampler);
	sample_events_switch(&sampler->events, on && sampler->limited == SAMPLING_ON);
	if (!on && sampler->is_on)
		sampler_drain(sampler);
	sampler->is_on = on;
	return 0;
}

static void warn_of_truncation(const struct sampler *sampler, struct notes *warnings)
{
	double notable = NOTABLE_SHARE * (double)sampler->stacks.samples;
	uint64_t astray = sampler->ends[UNWOUND_NO_CODE] + sampler->ends[UNWOUND_ASTRAY];

	if (sampler->events.copies_error)
		notes_add(warnings,
			  "the kernel refused copies of stack and registers (%s), so stacks follow "
			  "frame pointers, and are under [cut] where a function keeps none: for "
			  "whole stacks, run pmbpf with sudo, or build the program and its "
			  "libraries with -fno-omit-frame-pointer",
			  strerror(-sampler->events.copies_error));
	if ((double)sampler->ends[UNWOUND_TOO_DEEP] > notable)
		notes_add(warnings,
			  "some stacks are deeper than the %u KiB that a sample copies, or hold a "
			  "large array that was never written: their inner functions are under "
			  "[cut], and their outer ones lack those samples",
			  sampler->events.sampling.sample_stack_user / 1024);
	if ((double)astray > notable && sampler->options.probe && !sampler->events.returns)
		notes_add(warnings, "this kernel does not tell which return addresses uretprobes "
				    "replaced, so stacks are truncated there: use --exit ret");
	else if ((double)astray > notable)
		notes_add(warnings,
			  "some stacks pass through code with neither unwind tables nor frame "
			  "pointers, and are under [cut]: build it with either");
	if (sampler->stacks.shortened)
		notes_add(warnings,
			  "there are too many distinct stacks for %d paths: later ones keep only "
			  "their "
			  "last function, under [no room]; sample for less time",
			  STACKS_MAX_PATHS);
}

/* A thread's own clock starts with a whole period, and what is left at its end is not sampled. */
static bool misses_brief_threads(const struct sampler *sampler)
{
	const struct perf_event_attr *event = &sampler->events.sampling;

	return event->inherit && event->type == PERF_TYPE_SOFTWARE &&
	       sampler->starts >= MANY_STARTS && sampler->starts > sampler->stacks.samples / 10;
}

static void warn(const struct sampler *sampler, struct profile *profile)
{
	const struct notes *files = &sampler->tasks.binaries.warnings;
	struct notes *warnings = &profile->warnings;

	if (sampler->kernel_refusal)
		notes_add(warnings, "time in the kernel was not sampled: %s",
			  sampler->kernel_refusal);
	if ((double)profile->sampling.lost > NOTABLE_SHARE * (double)sampler->stacks.samples)
		notes_add(warnings, "samples were lost, because pmbpf did not get to read them in "
				    "time: lower --frequency, or leave it a CPU");
	if (sampler->lost_others)
		notes_add(warnings,
			  "processes started or mapped code faster than pmbpf could follow: "
			  "some stacks may be truncated or misnamed");
	if (sampler->events.is_slowed)
		notes_add(warnings,
			  "--frequency was lowered to %llu Hz, to stay within the limit; "
			  "--max-overhead sets another",
			  sampler->events.sampling.sample_freq);
	if (sampler->paused_ticks)
		notes_add(warnings,
			  "samples are missing for %.0f%% of the time: sampling adds to each "
			  "context switch "
			  "and new thread, and was %s to stay within the limit; --max-overhead "
			  "sets another",
			  100 * (double)sampler->paused_ticks / (double)sampler->counted_ticks,
			  sampler->limited == SAMPLING_GIVEN_UP ? "given up" : "paused");
	if (sampler->was_throttled)
		notes_add(warnings,
			  "the kernel held back samples, because they came too fast: lower "
			  "--frequency");
	if (sampler->stacks.has_pooled_tasks)
		notes_add(warnings,
			  "after the first %d threads, those of one name are counted as one",
			  STACKS_MAX_TASKS);
	if (misses_brief_threads(sampler))
		notes_add(warnings,
			  "many threads or processes were brief, and those that end before their "
			  "first sample is due go unseen: raise --frequency, or use --cgroup");
	warn_of_truncation(sampler, warnings);
	for (size_t i = 0; i < files->count; i++)
		notes_add(warnings, "%s", files->lines[i]);
}

static int sampler_read(void *engine, const size_t *rows, struct profile *profile)
{
	struct sampler *sampler = engine;
	struct profile_sampling *sampling = &profile->sampling;

	(void)rows;
	drain_and_count_lost(sampler);
	*sampling = (struct profile_sampling){
		.event = alloc_string(sampler->events.name),
		.frequency_hz = sampler->events.sampling.sample_freq,
		.lost = sampler->lost - sampler->lost_at_reset,
		.truncated = sampler->stacks.samples - sampler->ends[UNWOUND_WHOLE],
	};
	tasks_export(&sampler->tasks, sampler->events.weight_name, profile);
	warn(sampler, profile);
	return 0;
}

/* Threads that inherited their events hand them over in a switch, at no cost, if they can. */
static struct sampling_cost sampler_sampling_cost(void *engine)
{
	const struct sampler *sampler = engine;
	const struct sample_events *events = &sampler->events;
	double heirs_ns = (double)(sampler->heirs * 2 * events->cpu_count) * INHERIT_NS;
	double idle_ns = (double)sampler->switches * PERF_SWITCH_NS;
	double switches_ns = idle_ns + (double)sampler->sampled_switches * events->cost.switch_ns;
	struct sampling_cost cost = {
		.known_ns = heirs_ns +
			    (double)(sampler->taken + sampler->lost) * events->cost.sample_ns,
		.fixed_ns = heirs_ns + idle_ns,
	};

	*(sampler->has_rival_events ? &cost.known_ns : &cost.unmetered_ns) += switches_ns;
	return cost;
}

static void sampler_limit_sampling(void *engine, enum sampling_state state)
{
	struct sampler *sampler = engine;

	if (state == sampler->limited)
		return;
	/* A switch is priced by whether the events are enabled when it is read. */
	sampler_drain(sampler);
	sampler->limited = state;
	sample_events_switch(&sampler->events, sampler->is_on && state == SAMPLING_ON);
	if (state == SAMPLING_GIVEN_UP)
		sample_events_give_up(&sampler->events);
}

const struct engine_type sample_engine = {
	.open = sampler_open,
	.load = sampler_load,
	.process_event = sampler_process_event,
	.set_state = sampler_set_state,
	.reset = sampler_reset,
	.sampling_cost = sampler_sampling_cost,
	.limit_sampling = sampler_limit_sampling,
	.read = sampler_read,
	.fd = sampler_fd,
	.drain = sampler_drain,
	.close = sampler_close,
};
