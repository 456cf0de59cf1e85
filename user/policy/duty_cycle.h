/*
 * One duty cycle of the throttled functions: a window in which they are observed, a drain, and a
 * time with their probes out. The target runs faster then, so the calls there are estimated by how
 * much further its threads get. Every reading that is given here has the threads' usage.
 */
#pragma once

#include "policy/reading.h"

/* The hits at a function's entry while it was not observed. */
struct unobserved {
	double time_ns;
	double unseen_ns;  /* the part of that time in cycles that took the entry's probe out */
	double unknown_ns; /* the part of it for which there is no estimate */
	double seen;       /* counted while the entry's probe was there */
	double basis;      /* the windows' hits, which are scaled to the next three */
	double likely, low, high; /* `likely` leaves the unknown time out */
	double unbounded_ns;      /* the part of the time that `high` does not cover */
};

/* It starts zeroed. */
struct duty_cycle {
	int watched_tids[METER_GROUPS]; /* whose usage the readings are to give; 0 for none */
	size_t count;                   /* of functions */
	bool *is_throttled;
	/* How things stood when each duty began, and then how they stand now. */
	struct cycle_mark {
		struct reading reading;
		double probes_ns[METER_GROUPS];
		struct meter_function *functions;
	} marks[DUTY_OFF + 2];
	size_t mark_count;
	int callers[METER_GROUPS];  /* in the last window; 0 for a group that made no call */
	size_t windows, changed_in; /* the latter is the last window whose callers were others */
	bool has_other_callers;
	double last_speedup; /* 0 until one is measured */
};

/* Call it as each duty begins. With DUTY_OBSERVE, a new cycle does. */
void duty_cycle_mark(struct duty_cycle *cycle, const struct throttling *throttling,
		     const struct reading *reading);
/* Drops the cycle, and leaves the target's threads alone until the next. */
void duty_cycle_stop(struct duty_cycle *cycle);
/*
 * Each function's part of the cycle so far, by id; the caller frees it. With `goes_on`, the cycle
 * is over and the target is not.
 */
struct unobserved *duty_cycle_estimate(struct duty_cycle *cycle, const struct reading *reading,
				       bool goes_on);
void duty_cycle_free(struct duty_cycle *cycle);
