/* Joins the budget to the engines and the target's clocks: it takes readings, and grants wishes. */
#pragma once

#include "engine/engine.h"
#include "policy/budget.h"
#include "run/watchdog.h"
#include "target/clocks.h"

struct throttler {
	struct engine engines[MAX_ENGINES]; /* those that have a meter */
	size_t engine_count;
	struct meter joined;
	struct engine sampler; /* if there is one */
	struct tracker *tracker;
	const struct selection *selection;
	struct budget *budget;
	double limit;
	struct watchdog watchdog;
	struct thread_clock threads[METER_GROUPS];
	int busiest_tid;
	uint64_t first_run_queue_ns; /* that thread's, when it became the busiest */
	bool has_throttled, has_alarmed;
	bool is_choosing, is_on_trial; /* see struct reading */
};

/* It begins stopped, and has no budget unless an engine has a meter. */
void throttler_open(struct throttler *throttler, const struct engine *engines, size_t count,
		    const struct engine_context *context);
/* It may be all zero. */
void throttler_close(struct throttler *throttler);

/* The costs of all engines. Valid until the next operation of one. */
const struct meter *throttler_meter(struct throttler *throttler);
/* Call it just after the engine has started, and just before it stops. */
int throttler_switch(struct throttler *throttler, bool on);
void throttler_reset(struct throttler *throttler);
/* Call it at budget_deadline_ns(). */
int throttler_timer(struct throttler *throttler);
/* Adds the overhead and the estimates to a profile that has its figures. */
void throttler_describe(struct throttler *throttler, const size_t *rows, struct profile *profile);
