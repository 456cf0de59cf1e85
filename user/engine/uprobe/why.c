#include "engine/uprobe/why.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/perf_refusal.h"
#include "core/system.h"
#include "engine/stacks/reasons.h"
#include "engine/uprobe/why_intake.h"
#include "engine/uprobe/why_parts.h"
#include "engine/uprobe/why_ticks.h"

#define LONG_WAIT_NS 100000
/* Under a low --slower-than, a wait is long from this part of it. */
#define LONG_PART_INVERTED 10
#define NOTABLE_PART_INVERTED 10
#define MAX_INSIDES (1 << 16)
#define DRAIN_NS (25 * NS_PER_MS)
#define SWEEP_NS (400 * NS_PER_MS)

struct why {
	struct intake intake;
	struct ticks ticks;
	struct ring_buffer *ring;
	int timer_fd;
	int perf_error; /* why there are no samples; else 0 */
	uint64_t sweep_at_ns;
	bool lacks_stacks; /* for a notable part of some call in this dump */
	/* The call that the listener is being told of, and its waits. */
	struct explained_call *told;
	struct timed_wait *waits;
};

void why_configure(struct uprobes *uprobes)
{
	const struct engine_options *options = &uprobes->options;
	struct uprobe_bpf *bpf = uprobes->bpf;

	bpf->rodata->has_why = bpf->rodata->captures_stacks = options->why;
	bpf_program__set_autoload(bpf->progs.on_tick, options->why);
	bpf_map__set_max_entries(bpf->maps.insides, options->why ? MAX_INSIDES : 1);
	bpf_map__set_max_entries(bpf->maps.why_records,
				 options->why ? WHY_RING_BYTES : (uint32_t)getpagesize());
	if (!options->why)
		return;
	bpf_map__set_value_size(bpf->maps.capture_pool, POOL_BYTES);
	bpf->rodata->long_wait_ns = LONG_WAIT_NS;
	if (options->slower_than_ns)
		bpf->rodata->long_wait_ns =
			MIN(LONG_WAIT_NS, options->slower_than_ns / LONG_PART_INVERTED);
	reasons_of_syscalls(bpf->rodata->syscall_waits);
}

static int on_record(void *engine, void *data, size_t size)
{
	const struct why_record *record = data;
	struct uprobes *uprobes = engine;

	/* Calibration has run the same programs. */
	if (record->pid == uprobes->tracker->members->state->own_pid)
		return 0;
	return intake_add(&uprobes->why->intake, data, size) ? 0 : -EAGAIN;
}

static int watch(const struct uprobes *uprobes, int fd)
{
	return epoll_ctl(ring_buffer__epoll_fd(uprobes->requests), EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN });
}

static void open_events(struct uprobes *uprobes)
{
	struct why *why = uprobes->why;
	struct why_control *control = &uprobes->bpf->bss->why_control;
	size_t cpu_count = uprobes->counters.cpu_count;

	why->perf_error =
		follower_open(&why->intake.follower, cpu_count)
			?: ticks_open(&why->ticks, bpf_program__fd(uprobes->bpf->progs.on_tick),
				      cpu_count,
				      engine_limit(&uprobes->options, uprobes->tracker->scope),
				      uprobes->options.slower_than_ns);
	*control = (struct why_control){ .sample_cost_ns = why->ticks.cost_ns,
					 .sample_period_ns = why->ticks.period_ns };
	why->intake.sample_period_ns = why->ticks.period_ns;
}

int why_load(struct uprobes *uprobes)
{
	const struct timespec period = timespec_from_ns(DRAIN_NS);
	const struct tracker *tracker = uprobes->tracker;

	if (!uprobes->options.why)
		return 0;
	struct why *why = uprobes->why = alloc_zeroed(1, sizeof(*why));
	int ring_fd = bpf_map__fd(uprobes->bpf->maps.why_records);

	intake_open(&why->intake);
	why->intake.traces.tasks.binaries.symbol_files = tracker->options.symbol_files;
	why->intake.follower.follows_children =
		tracker->options.children || tracker->scope->cgroup.path;
	why->intake.calls.slowest = uprobes->options.slowest;
	why->intake.calls.has_listener = uprobes->options.listener.take;
	why->intake.calls.long_wait_ns = uprobes->bpf->rodata->long_wait_ns;
	why->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (why->timer_fd < 0 || watch(uprobes, why->timer_fd) ||
	    timerfd_settime(why->timer_fd, 0, &(struct itimerspec){ period, period }, NULL))
		return log_error(errno, "cannot make a timer: %s", strerror(errno));
	why->ring = ring_buffer__new(ring_fd, on_record, uprobes, NULL);
	if (!why->ring || watch(uprobes, ring_fd))
		return kernel_fail(errno, "map the ring buffer");
	open_events(uprobes);
	return 0;
}

void why_switch(struct uprobes *uprobes, bool on)
{
	if (uprobes->why)
		ticks_switch(&uprobes->why->ticks, on);
}

void why_process_event(struct uprobes *uprobes, const struct process_event *event)
{
	if (uprobes->why && event->pid > 0)
		tasks_process(&uprobes->why->intake.traces.tasks, event->pid);
}

static void finish_telling(struct why *why)
{
	if (why->told)
		explained_note_told(&why->intake.calls, why->told);
	free(why->waits);
	why->told = NULL;
	why->waits = NULL;
}

void why_drain(struct uprobes *uprobes)
{
	struct why *why = uprobes->why;
	uint64_t expirations, now_ns;

	if (!why)
		return;
	finish_telling(why);
	ring_buffer__consume(why->ring);
	intake_work(&why->intake);
	if (read(why->timer_fd, &expirations, sizeof(expirations)) <= 0)
		return;
	now_ns = monotonic_ns();
	if (now_ns < why->sweep_at_ns)
		return;
	tasks_sweep(&why->intake.traces.tasks);
	why->sweep_at_ns = now_ns + SWEEP_NS;
}

void why_reset(struct uprobes *uprobes)
{
	struct why_control *control = &uprobes->bpf->bss->why_control;

	if (!uprobes->why)
		return;
	why_drain(uprobes);
	explained_reset(&uprobes->why->intake.calls);
	uprobes->why->intake.histories.has_forgotten = false;
	control->lost = control->unaffordable = control->without_slot = 0;
}

static char *name_of(const struct uprobes *uprobes, uint64_t function)
{
	const struct selection *selection = uprobes->selection;

	return alloc_string(function < selection->count ? selection->selected[function].match.name
							: KEY_OTHER);
}

static int compare_callees(const void *left, const void *right)
{
	const struct profile_callee *a = left, *b = right;

	return (a->wall_ns < b->wall_ns) - (a->wall_ns > b->wall_ns);
}

static void describe_callees(const struct uprobes *uprobes, const struct explained_call *call,
			     struct profile_why *why)
{
	for (size_t i = 0; i <= call->callee_count; i++) {
		struct why_callee callee =
			i < call->callee_count
				? call->callees[i]
				: (struct why_callee){ NO_FUNCTION, call->other_callees };

		if (callee.sum.count)
			*ARRAY_APPEND(why->callees, why->callee_count) =
				(struct profile_callee){ name_of(uprobes, callee.function),
							 callee.sum.count, callee.sum.ns };
	}
	if (why->callee_count)
		qsort(why->callees, why->callee_count, sizeof(*why->callees), compare_callees);
}

static void describe_stack(const struct uprobes *uprobes, uint32_t function,
			   const struct slow_call *call, const struct stack_trace *callers,
			   struct profile_stack *stack)
{
	*ARRAY_APPEND(stack->names, stack->depth) = name_of(uprobes, function);
	if (!callers)
		*ARRAY_APPEND(stack->names, stack->depth) = alloc_string(TRUNCATED_NAME);
	else if (call->tail_caller)
		*ARRAY_APPEND(stack->names, stack->depth) = name_of(uprobes, call->tail_caller - 1);
	parts_append_stack(stack, callers);
}

static void list_waits(struct why *why, struct explained_call *call, struct ended_call *ended)
{
	for (size_t i = 0; i < call->waits.count; i++) {
		const struct happening *wait = &call->waits.items[i];

		if (wait->ended_ns <= ended->ended_ns)
			*ARRAY_APPEND(why->waits, ended->wait_count) = (struct timed_wait){
				wait->started_ns,
				wait->ns,
				reason_name(wait->reason),
				{ (char **)wait->trace->names, wait->trace->depth },
			};
	}
	ended->waits = why->waits;
	why->told = call;
}

/* Its record was sent before the one that is being asked about, but may still be in the ring. */
static struct explained_call *find(struct why *why, uint32_t function, const struct slow_call *call)
{
	const struct explained_calls *calls = &why->intake.calls;
	struct explained_call *found = explained_find(calls, function, call->tid, call->started_ns);

	if ((found && (found->callers || !found->is_ranked)) || !ring_buffer__consume(why->ring))
		return found;
	intake_work(&why->intake);
	return explained_find(calls, function, call->tid, call->started_ns);
}

static bool lacks_stacks(const struct profile_why *why, uint64_t wall_ns)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < why->wait_count; i++)
		ns += why->waits[i].stack.depth ? 0 : why->waits[i].ns;
	for (size_t i = 0; i < why->running_count; i++)
		ns += why->running[i].stack.depth ? 0 : why->running[i].ns;
	return ns > wall_ns / NOTABLE_PART_INVERTED;
}

void why_explain(void *engine, uint32_t function, const struct slow_call *call,
		 struct ended_call *ended)
{
	static const struct explained_call nothing;
	struct uprobes *uprobes = engine;
	struct profile_why *described = &ended->call.why;

	if (!uprobes->why || call->is_unwound)
		return;
	finish_telling(uprobes->why);

	struct explained_call *found = find(uprobes->why, function, call);
	const struct explained_call *known = found ?: &nothing;
	uint64_t cpu_ns = MIN(call->figures[SLOT_CPU], call->figures[SLOT_WALL]);

	described->is_known = true;
	describe_stack(uprobes, function, call, known->callers, &described->stack);
	parts_describe(&known->sums,
		       (struct call_split){ cpu_ns, call->figures[SLOT_WALL] - cpu_ns,
					    ended->call.run_queue_ns },
		       described);
	describe_callees(uprobes, known, described);
	/* Only the listener's calls have their function's name. */
	if (!ended->name)
		uprobes->why->lacks_stacks |=
			!known->callers || lacks_stacks(described, call->figures[SLOT_WALL]);
	else if (found)
		list_waits(uprobes->why, found, ended);
}

void why_warn(struct uprobes *uprobes, struct notes *warnings)
{
	const struct why_control *control = &uprobes->bpf->bss->why_control;
	struct why *why = uprobes->why;

	if (!why)
		return;
	const struct notes *files = &why->intake.traces.tasks.binaries.warnings;

	if (why->perf_error)
		notes_add(warnings,
			  "--why has no samples of where calls ran, and may truncate the stacks of "
			  "processes that have ended: %s",
			  perf_refusal(why->perf_error, PERF_NEED_CPU)
				  ?: strerror(-why->perf_error));
	if (why->lacks_stacks &&
	    (control->lost || control->unaffordable || why->intake.histories.has_forgotten))
		notes_add(warnings,
			  "waits or samples came faster than --why could keep them, so some of the "
			  "calls' time has no stack; measure fewer functions or processes");
	if (why->lacks_stacks && control->without_slot)
		notes_add(warnings,
			  "too many threads or coroutines waited inside measured calls at "
			  "once, so some waits have no stack; measure fewer functions");
	why->lacks_stacks = false;
	for (size_t i = 0; i < files->count; i++)
		notes_add(warnings, "%s", files->lines[i]);
}

void why_free(struct uprobes *uprobes)
{
	struct why *why = uprobes->why;

	if (!why)
		return;
	finish_telling(why);
	ticks_close(&why->ticks);
	ring_buffer__free(why->ring);
	if (why->timer_fd >= 0)
		close(why->timer_fd);
	intake_close(&why->intake);
	free(why);
}
