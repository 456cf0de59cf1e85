/* One run's target, with its tracker, the engines that observe it, and the policies. */
#pragma once

#include "engine/downloads.h"
#include "policy/hot.h"
#include "run/options.h"
#include "run/throttle.h"

struct measurement {
	const struct run_options *options;
	struct scope scope;
	/* These last until the measurement has ended: */
	struct tracker tracker;
	struct selection selection;
	struct engine engines[MAX_ENGINES];
	size_t engine_count;
	struct throttler throttler; /* it has no budget unless an engine has a meter */
	struct hot *hot;            /* or NULL */
	struct downloads downloads;

	uint64_t applied_changes; /* the modules' count */
	bool has_ended, is_stopped;
	uint64_t start_ns, counted_from_ns, stopped_at_ns; /* on the monotonic clock */
	uint64_t stopped_ns;                               /* in the stops that are over */
	uint64_t resets;
};

/*
 * Finds the target, and matches the names. A program that it launches waits. Call
 * measurement_close() in any case.
 */
int measurement_open(const struct run_options *options, struct measurement *measurement);
/* Opens those of the engines that are asked for, and has them assess the functions. */
void measurement_assess(struct measurement *measurement, const struct engine_type *const *types,
			const struct engine_options *options);
/* Sets up the kernel's side, and gives a profile of what will be measured, for the caller to free.
 */
int measurement_load(struct measurement *measurement, struct profile *preview);
/* Begins to count, unless the run is paused, and lets a launched program run. */
int measurement_start(struct measurement *measurement);
/* Starts or stops counting. */
int measurement_switch(struct measurement *measurement);
int measurement_reset(struct measurement *measurement);

#define MEASUREMENT_FDS (2 + MAX_ENGINES)

/* The descriptors to wait on; -1 for none. */
void measurement_fds(const struct measurement *measurement, int fds[MEASUREMENT_FDS]);
/* Deals with what the tracker and the engines have to tell. */
int measurement_drain(struct measurement *measurement);
/* When measurement_timer() has something to do; 0 for never. */
uint64_t measurement_deadline_ns(const struct measurement *measurement);
int measurement_timer(struct measurement *measurement);

/* The figures so far. The final ones end the counting. The caller frees the profile in any case. */
int measurement_read(struct measurement *measurement, bool final, struct profile *profile);
/* Waits until the target is as it was. */
void measurement_end(struct measurement *measurement);
void measurement_close(struct measurement *measurement);
