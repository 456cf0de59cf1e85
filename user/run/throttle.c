#include "run/throttle.h"

#include <stdlib.h>

#include "core/system.h"

void throttler_open(struct throttler *throttler, struct engine engine,
		    const struct tracker *tracker, double limit)
{
	*throttler = (struct throttler){ .engine = engine,
					 .tracker = tracker,
					 .budget = budget_open(limit, monotonic_ns()) };
}

void throttler_close(struct throttler *throttler)
{
	for (size_t group = 0; group < METER_GROUPS; group++)
		thread_clock_watch(&throttler->threads[group], 0);
	process_clocks_free(&throttler->processes);
	budget_close(throttler->budget);
	*throttler = (struct throttler){ 0 };
}

static struct reading take_reading(struct throttler *throttler, bool is_whole)
{
	struct reading reading = { .meter = throttler->engine.type->meter(throttler->engine.state),
				   .now_ns = monotonic_ns() };

	for (size_t group = 0; is_whole && group < METER_GROUPS; group++)
		reading.threads[group] = thread_clock_read(&throttler->threads[group]);
	reading.has_clocks = is_whole || budget_wants_clocks(throttler->budget, reading.now_ns);
	if (!reading.has_clocks)
		return reading;
	size_t count;
	int *pids = members_list(throttler->tracker->members, &count);

	reading.has_ended = !process_clocks_read(&throttler->processes, pids, count);
	reading.cpu_ns = throttler->processes.cpu_ns;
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

int throttler_timer(struct throttler *throttler)
{
	struct reading reading = take_reading(throttler, false);
	bool has_changed = budget_decide(throttler->budget, &reading);

	watch_threads(throttler);
	if (!has_changed)
		return 0;
	struct wishes wishes = budget_wishes(throttler->budget);
	int error = throttler->engine.type->throttle(throttler->engine.state, &wishes.throttling);

	confirm(throttler);
	/* A window begins only once its threads' clocks are open, which can take milliseconds. */
	if (wishes.throttling.duty == DUTY_OBSERVE)
		confirm(throttler);
	throttler->has_throttled = true;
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
