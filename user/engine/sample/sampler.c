#include "engine/sample/sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/perf.h"
#include "core/perf_refusal.h"
#include "core/system.h"
#include "engine/sample/intake.h"
#include "engine/sample/warnings.h"

#define TICK_NS (25 * NS_PER_MS)
#define TICKS_PER_SWEEP 16
/* Short waits are sampled this many times as often as the CPU is. */
#define WAITS_PER_SAMPLE 4
/* Roughly what it takes to copy an event for a new thread, and to free it. */
#define INHERIT_NS 2000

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
		      watch(sampler, sampler->timer_fd) ||
		      (sampler->scheduler && watch(sampler, scheduler_fd(sampler->scheduler)));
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
	sampler->has_rival_events = scope->count && !scope->launched && !context->options.off_cpu;
	sampler->awaits_exec = scope->launched && context->options.off_cpu;
	sampler->off_cpu.tasks = &sampler->tasks;
	stacks_init(&sampler->stacks);
	sampler->tasks.binaries.stacks = &sampler->stacks;
	sampler->tasks.binaries.probe_code = &context->tracker->probe_code;
	sampler->tasks.binaries.symbol_files = context->tracker->options.symbol_files;
	sampler->stacks.keeps_lines = context->options.lines;
	sampler->stacks.keeps_listings = context->options.listings;
	sampler->stacks.saves_listings = context->options.saves_listings;
	sampler->stacks.has_waits = context->options.off_cpu;
	sampler->truncated_frame = stacks_mark(&sampler->stacks, TRUNCATED_NAME);
	sampler->probes_frame = stacks_mark(&sampler->stacks, "[probes]");
	sampler->kernel_frame = stacks_mark(&sampler->stacks, KERNEL_MODULE);
	return sampler;
}

static int sampler_load(void *engine)
{
	struct sampler *sampler = engine;
	int error = sampler->options.off_cpu ? scheduler_open(sampler->tracker, sampler_take_wait,
							      sampler, &sampler->scheduler)
					     : 0;

	if (error)
		return error;
	kernel_names_read(&sampler->kernel_names);
	error = sample_events_open(&sampler->options, sampler->tracker,
				   sampler->scheduler ? scheduler_filter(sampler->scheduler) : -1,
				   &sampler->events);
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
	int error = 0;

	if (sampler->scheduler)
		scheduler_follow(sampler->scheduler, event->pid, true);
	else
		error = sample_events_add(&sampler->events, event->pid, scope->launched);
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
	scheduler_close(sampler->scheduler);
	off_cpu_free(&sampler->off_cpu);
	tasks_free(&sampler->tasks);
	kernel_names_free(&sampler->kernel_names);
	stacks_free(&sampler->stacks);
	free(sampler);
}

static int sampler_fd(void *engine)
{
	return ((struct sampler *)engine)->epoll_fd;
}

static int scan_waits(struct sampler *sampler, bool is_whole)
{
	sampler_take_records(sampler);
	off_cpu_begin_scan(&sampler->off_cpu, monotonic_ns());
	int error = scheduler_scan(sampler->scheduler, is_whole, sampler_take_records);

	sampler_take_records(sampler);
	off_cpu_end_scan(&sampler->off_cpu, is_whole);
	return error;
}

/* The first scan only keeps the stacks: it can take long, and the run begins after it. */
static int start_waits(struct sampler *sampler)
{
	uint64_t period_ns =
		NS_PER_SECOND / WAITS_PER_SAMPLE / sampler->events.sampling.sample_freq;

	sampler->off_cpu.from_ns = UINT64_MAX;
	int error = scheduler_start(sampler->scheduler, period_ns) ?: scan_waits(sampler, true);

	sampler->off_cpu.from_ns = monotonic_ns();
	return error;
}

static int stop_waits(struct sampler *sampler)
{
	int error = scan_waits(sampler, true);

	sampler->off_cpu.from_ns = UINT64_MAX;
	scheduler_stop(sampler->scheduler);
	return error;
}

static int sampler_drain(void *engine)
{
	struct sampler *sampler = engine;
	uint64_t expirations;

	/* A child that has ended by now may have started another since the rings were read. */
	do {
		sampler->has_new_child = false;
		sampler_take_records(sampler);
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
	if (sampler->scheduler && sampler->is_on && scheduler_is_scan_due(sampler->scheduler))
		return scan_waits(sampler, false) ?: sampler->error;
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
	off_cpu_reset(&sampler->off_cpu, monotonic_ns());
	if (sampler->scheduler)
		scheduler_forget_lost_waits(sampler->scheduler);
	return 0;
}

static int sampler_set_state(void *engine, enum engine_state state)
{
	struct sampler *sampler = engine;
	bool on = state == ENGINE_COUNTING;
	int error = on && !sampler->is_on && sampler->scheduler ? start_waits(sampler) : 0;

	/* The events are enabled from the load, since a thread that starts during a switch can miss
	 * it. */
	if (on && sampler->events.is_enabled)
		sampler_reset(sampler);
	sample_events_switch(&sampler->events, on && sampler->limited == SAMPLING_ON);
	if (!on && sampler->is_on)
		sampler_drain(sampler);
	if (!on && sampler->is_on && sampler->scheduler)
		error = stop_waits(sampler);
	sampler->is_on = on;
	return error;
}

static int sampler_read(void *engine, const size_t *rows, struct profile *profile)
{
	struct sampler *sampler = engine;
	struct profile_sampling *sampling = &profile->sampling;

	(void)rows;
	/* Reading DWARF can take longer than a ring lasts. */
	while (sampler->is_on &&
	       !binaries_look_up_lines(&sampler->tasks.binaries, monotonic_ns() + TICK_NS))
		sampler_drain(sampler);
	int error = sampler->scheduler && sampler->is_on ? scan_waits(sampler, true) : 0;

	drain_and_count_lost(sampler);
	*sampling = (struct profile_sampling){
		.event = alloc_string(sampler->events.name),
		.frequency_hz = sampler->events.sampling.sample_freq,
		.lost = sampler->lost - sampler->lost_at_reset,
		.truncated = sampler->stacks.samples - sampler->ends[UNWOUND_WHOLE],
	};
	tasks_export(&sampler->tasks, sampler->events.weight_name, profile);
	sampler_warn(sampler, profile);
	return error;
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
