/* What each probe has cost of late, and from that, which functions to throttle. */
#pragma once

#include "core/meter.h"

/* It starts zeroed. */
struct costs {
	struct probe_cost {
		double total_ns, recent_ns;
		bool is_paid; /* by a function that keeps its probes */
	} * probes;
	size_t count;
	double common_ns; /* the recent cost of the probes that every function needs */
};

/*
 * Multiplies each recent cost by `fading`, and adds what has come since the last call. Returns the
 * sum for the steady probes.
 */
double costs_read(struct costs *costs, const struct meter *meter, double fading);
/* For a window's start: what a probe has cost while it was out says nothing. */
void costs_forget_throttled(struct costs *costs, const struct meter *meter);
/* The recent cost of all the probes that a function needs. Those that are shared count for each. */
double costs_of(const struct costs *costs, const struct meter *meter, size_t id);
/* Throttles the costliest functions too, until the others are within the allowance. */
void costs_throttle(struct costs *costs, const struct meter *meter, double allowance_ns,
		    enum throttle *functions);
void costs_free(struct costs *costs);
