/* What each probe has cost of late, and from that, which functions to throttle. */
#pragma once

#include "core/meter.h"

/* It starts zeroed. */
struct costs {
	struct probe_cost {
		double total_ns, recent_ns;
		bool is_paid;   /* by a function that keeps its probes */
		bool is_spared; /* from the limit */
	} * probes, shared;     /* see struct meter */
	size_t count;
	double common_ns;  /* the recent cost of all that every function needs */
	bool spares_named; /* the functions that the user has named are outside the limit */
	/* After costs_read(): */
	double steady_ns; /* the recent cost of what stays in, and is not spared */
	double spared_ns; /* that has just come */
	bool has_steady;
};

/* Multiplies each recent cost by `fading`, and adds what has come since the last call. */
void costs_read(struct costs *costs, const struct meter *meter, double fading);
/* For a window's start: what a probe has cost while it was out says nothing. */
void costs_forget_throttled(struct costs *costs, const struct meter *meter);
/* The recent cost of all the probes that a function needs. Those that are shared count for each. */
double costs_of(const struct costs *costs, const struct meter *meter, size_t id);
/* The function with the highest; NO_FUNCTION if none has any of its own. */
uint32_t costs_highest(const struct costs *costs, const struct meter *meter);
/* Throttles the costliest functions too, until the others are within the allowance. */
void costs_throttle(struct costs *costs, const struct meter *meter, double allowance_ns,
		    enum throttle *functions);
void costs_free(struct costs *costs);
