/*
 * A run's figures as Prometheus needs them: one series for each set of labels, and counters that
 * never fall. One that is read while a probe adds to it can, by a call's worth, and Prometheus
 * would take that for a restart and count its whole value again.
 */
#pragma once

#include <stdio.h>

#include "core/profile.h"

/* The last is infinite. */
#define BOUND_COUNT 31
/* The keys that get a label of their own until the next reset. Further ones join `[other]`. */
#define LABELLED_KEYS_PER_FUNCTION 100
#define LABELLED_KEYS 500

/* Where each counter is among a series' values. */
enum series_value {
	VALUE_CALLS,
	VALUE_RETURNED,
	VALUE_UNWOUND,
	VALUE_LOST,
	VALUE_INCOMPLETE,
	VALUE_LEFT_OUT,
	VALUE_MISSING_PROBES,
	VALUE_UNWOUND_TIMED,
	VALUE_UNWOUND_NS,
	VALUE_FILTERED,
	VALUE_WALL_SUM_NS,
	VALUE_FIRST_BOUND, /* the calls that took no longer than each bound */
	VALUE_FIRST_EVENT = VALUE_FIRST_BOUND + BOUND_COUNT, /* each event's total, then its self */
};

/* A function with keys has its calls in their series, so that sums over the label are its own. */
struct series {
	bool has_calls; /* else all of `values` but VALUE_FILTERED are for nothing */
	bool is_key, has_conditions;
	size_t key_count; /* of a function: those with a label of their own */
	char *labels;     /* as they go between the braces */
	uint64_t *values;
	uint64_t open;
	double unobserved; /* the most of any of its rows */
	double estimated_calls;
	bool lacks_estimate;
};

/* It starts zeroed. */
struct series_set {
	struct series *items; /* by their labels */
	size_t count, value_count, key_count;
	uint64_t probes_ns;
	uint64_t resets;
};

/* Takes the run's next cumulative profile. */
void series_update(struct series_set *set, const struct profile *profile);
void series_free(struct series_set *set);

uint64_t series_bound_ns(size_t index);
/* Prints `name="value"`, in which the value stays text whatever it holds. */
void series_print_label(FILE *out, const char *name, const char *value);
