/* The calls of a whole epoch, from those that were counted and each duty cycle's estimate. */
#pragma once

#include "core/profile.h"
#include "policy/duty_cycle.h"

/* One function's. It starts zeroed. */
struct estimate {
	struct unobserved sum;
	size_t cycles, scaled_cycles;
	double last_rate, variance;
	uint64_t earlier_hits; /* that were counted before the epoch */
};

/* Adds the function's part of a cycle. */
void estimate_add(struct estimate *function, const struct unobserved *part);
/* Begins an epoch within a cycle, of which `part` has passed. That cycle will be added whole. */
void estimate_reset(struct estimate *function, const struct unobserved *part,
		    uint64_t counted_hits);
/* `counted_ns` is the time for which this function has been counted. */
struct profile_estimate estimate_describe(const struct estimate *function, uint64_t counted_calls,
					  uint64_t counted_hits, double counted_ns);
