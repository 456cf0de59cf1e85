#include "run/throttle.h"

#include <stdlib.h>
#include <sys/sysinfo.h>

#include "core/log.h"
#include "core/shorten.h"
#include "core/system.h"

/* Of the limit; it comes out of the part that the budget does not spend. */
#define CLOCKS_SHARE 0.1

void throttler_open(struct throttler *throttler, const struct engine *engines, size_t count,
		    const struct engine_context *context)
{
	double limit = engine_limit(&context->options, context->tracker->scope);

	*throttler =
		(struct throttler){ .tracker = context->tracker, .selection = context->selection };
	for (size_t i = 0; i < count; i++) {
		if (engines[i].type->meter)
			throttler->engines[throttler->engine_count++] = engines[i];
		if (engines[i].type->sampling_cost)
			throttler->sampler = engines[i];
	}
	if (!throttler->engine_count)
		return;
	throttler->budget = budget_open(limit, monotonic_ns());
	throttler->limit = limit;
	if (limit && !context->options.max_overhead)
		budget_spare_named(throttler->budget);
}

void throttler_close(struct throttler *throttler)
{
	for (size_t group = 0; group < METER_GROUPS; group++)
		thread_clock_watch(&throttler->threads[group], 0);
	watchdog_switch(&throttler->watchdog, false);
	budget_close(throttler->budget);
	meter_free(&throttler->joined);
	*throttler = (struct throttler){ 0 };
}

const struct meter *throttler_meter(struct throttler *throttler)
{
	const struct meter *parts[MAX_ENGINES] = { 0 };

	for (size_t i = 0; i < throttler->engine_count; i++)
		parts[i] = throttler->engines[i].type->meter(throttler->engines[i].state);
	if (throttler->engine_count == 1)
		return parts[0];
	meter_join(&throttler->joined, parts, throttler->engine_count);
	return &throttler->joined;
}

static struct reading take_reading(struct throttler *throttler, bool is_whole)
{
	struct reading reading = { .meter = throttler_meter(throttler),
				   .now_ns = monotonic_ns(),
				   .is_choosing = throttler->is_choosing,
				   .is_on_trial = throttler->is_on_trial };
	const struct tracker_state *state = throttler->tracker->members->state;

	reading.hooks_ns =
		(double)state->held_ns + (double)state->hook_hits * reading.meter->trap_ns;
	if (throttler->sampler.type)
		reading.sampling = throttler->sampler.type->sampling_cost(throttler->sampler.state);
	for (size_t group = 0; is_whole && group < METER_GROUPS; group++)
		reading.threads[group] = thread_clock_read(&throttler->threads[group]);
	reading.has_clocks = is_whole || budget_wants_clocks(throttler->budget, reading.now_ns);
	if (!reading.has_clocks)
		return reading;
	for (size_t group = 0; group < METER_GROUPS; group++)
		thread_clock_limit(&throttler->threads[group], CLOCKS_SHARE * throttler->limit);
	size_t count;
	int *pids = members_list(throttler->tracker->members, &count);

	reading.has_ended = !count;
	reading.cpu_ns = processes_cpu_ns(pids, count) + (double)state->ended_cpu_ns;
	reading.cpu_count = (unsigned)get_nprocs();
	uint64_t waited_ns =
		throttler->busiest_tid ? thread_schedstat(throttler->busiest_tid).run_queue_ns : 0;

	reading.run_queue_ns = waited_ns ? (double)(waited_ns - throttler->first_run_queue_ns) : -1;
	free(pids);
	return reading;
}

static void watch_threads(struct throttler *throttler)
{
	struct wishes wishes = budget_wishes(throttler->budget);

	for (size_t group = 0; group < METER_GROUPS; group++)
		thread_clock_watch(&throttler->threads[group], wishes.watched_tids[group]);
	if (wishes.busiest_tid && wishes.busiest_tid != throttler->busiest_tid)
		throttler->first_run_queue_ns = thread_schedstat(wishes.busiest_tid).run_queue_ns;
	throttler->busiest_tid = wishes.busiest_tid;
}

static void confirm(struct throttler *throttler)
{
	struct reading reading = take_reading(throttler, true);

	budget_confirm(throttler->budget, &reading);
	watch_threads(throttler);
}

static void raise_alarm(struct throttler *throttler, uint32_t id)
{
	throttler->has_alarmed = true;
	log_warning("the target is slowed by more than half, above all by %s%s; to bound that, add "
		    "--max-overhead 5%%, %sor measure a function that is called less often, or use "
		    "`pmbpf sample`",
		    id == NO_FUNCTION ? "hooks, or by traps in its children" : "the probes on ",
		    id == NO_FUNCTION
			    ? ""
			    : brief_name(throttler->selection->selected[id].match.name).text,
		    throttler->tracker->options.patches ? "" : "or try --engine patch, ");
}

static int throttle(struct throttler *throttler)
{
	struct wishes wishes = budget_wishes(throttler->budget);
	int error = 0;

	for (size_t i = 0; !error && i < throttler->engine_count; i++)
		error = throttler->engines[i].type->throttle(throttler->engines[i].state,
							     &wishes.throttling);
	confirm(throttler);
	/* A window begins only once its threads' clocks are open, which can take milliseconds. */
	if (wishes.throttling.duty == DUTY_OBSERVE)
		confirm(throttler);
	throttler->has_throttled = true;
	return error;
}

int throttler_timer(struct throttler *throttler)
{
	struct reading reading = take_reading(throttler, false);
	bool has_changed = budget_decide(throttler->budget, &reading);
	struct wishes wishes = budget_wishes(throttler->budget);

	watch_threads(throttler);
	int error = has_changed ? throttle(throttler) : 0;

	if (!error && wishes.gives_up_hooks && !throttler->tracker->hooks.are_given_up)
		error = tracker_give_up_hooks(throttler->tracker);
	if (throttler->sampler.type)
		throttler->sampler.type->limit_sampling(throttler->sampler.state, wishes.sampling);
	if (wishes.raises_alarm && !throttler->has_alarmed)
		raise_alarm(throttler, wishes.costliest);
	return error;
}

int throttler_switch(struct throttler *throttler, bool on)
{
	struct reading reading = take_reading(throttler, true);

	budget_switch(throttler->budget, &reading, on);
	watch_threads(throttler);
	return on ? throttler_timer(throttler) : 0;
}

void throttler_reset(struct throttler *throttler)
{
	struct reading reading = take_reading(throttler, true);

	budget_reset(throttler->budget, &reading);
	watch_threads(throttler);
}

void throttler_describe(struct throttler *throttler, const size_t *rows, struct profile *profile)
{
	struct reading reading = take_reading(throttler, true);
	const char *refusal = throttler->has_throttled ? thread_clock_refusal() : NULL;

	budget_describe(throttler->budget, &reading, rows, profile);
	watch_threads(throttler);
	if (refusal)
		notes_add(
			&profile->warnings,
			"estimates of calls may be missing or rough, because the threads' progress "
			"could not be watched: %s",
			refusal);
}
