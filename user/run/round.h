/*
 * One round of the hot functions: a window in which they are observed, and a rest. The target runs
 * faster in the rest, so the calls there are estimated by how much further its threads get.
 */
#pragma once

#include "engine/uprobe/rests.h"

enum step {
	STEP_NONE,
	STEP_WINDOW,
	STEP_DRAIN,
	STEP_PACING, /* the pacer's calls are counted, and the threads sampled */
	STEP_REST,
	STEP_NOW,
	STEPS,
};

/* The hits at a function's entry while it was not observed. */
struct unobserved {
	double time_ns;
	double unseen_ns;  /* the part of that time in rounds that took the entry's probe out */
	double unknown_ns; /* the part of it for which there is no estimate */
	double seen;       /* counted while the entry's probe was there */
	double basis;      /* the windows' hits, which are scaled to the next three */
	double likely, low, high; /* `likely` leaves the unknown time out */
	double unbounded_ns;      /* the part of the time that `high` does not cover */
};

struct round;

struct round *round_open(struct collector *collector);
void round_close(struct round *round);

/* Call it with every reading. */
void round_meter(struct round *round, const struct metered *metered);
/* Starts over with these hot functions, and picks the threads to watch. */
void round_prepare(struct round *round, const bool *is_hot, size_t count);
/* Call it just after a reading. Steps that are left out take no time. */
void round_step(struct round *round, enum step step);
/* Leaves the target's threads alone until the next round. */
void round_stop(struct round *round);

/* After the window: whether the probes swamped the target's work, so that it must be sampled. */
bool round_needs_pacing(struct round *round);
/* Just before STEP_PACING. Returns the share of a thread's time that the samples take. */
double round_sample_probed(struct round *round);
/* Just before STEP_REST, which is expected to take this long. */
void round_sample_free(struct round *round, uint64_t rest_ns);

/*
 * Each function's part of the round so far, by id; the caller frees it. With `goes_on`, the round
 * is over and the target is not.
 */
struct unobserved *round_estimate(struct round *round, bool goes_on, size_t *count);
