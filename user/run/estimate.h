/* The calls of a whole run, from those that were counted and the rounds' estimates of the others.
 */
#pragma once

#include "run/round.h"

/* It starts zeroed. */
struct estimates {
	struct estimated *functions; /* by id */
	size_t count;
};

/* Adds a round that is over; see round_estimate(). */
void estimates_add(struct estimates *estimates, struct round *round, bool goes_on);
/* Forgets all, including what the round in progress has had so far. */
void estimates_reset(struct estimates *estimates, struct round *round);
/* `rows` is the selection's, and `counted_ns` the time for which counting has been on. */
void estimates_describe(struct estimates *estimates, struct round *round,
			const struct collector *collector, const size_t *rows, double counted_ns,
			struct profile *profile);
void estimates_free(struct estimates *estimates);
