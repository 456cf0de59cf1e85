/* A result as plain data: what the collector fills in, the reports show, and a saved file holds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/notes.h"

#define PROFILE_VERSION 1

struct histogram_bucket {
	uint32_t index; /* see bucket.h */
	uint64_t count;
};

/* Only the buckets in use, in rising order. */
struct histogram {
	struct histogram_bucket *buckets;
	size_t count;
};

enum percentile {
	PERCENTILE_50,
	PERCENTILE_90,
	PERCENTILE_99,
	PERCENTILE_COUNT,
};

/* One event over the returned calls of one function. */
struct stats {
	uint64_t samples; /* calls that the figures rest on; with none, they are null */
	uint64_t total;   /* a recursion counts once */
	uint64_t self;    /* without measured callees */
	uint64_t sum;     /* of every sample: the mean is sum / samples */
	unsigned __int128 sum_of_squares;
	uint64_t min, max;
	struct histogram histogram;
	uint64_t subtracted; /* the probes' cost that was taken out of `sum` */
	double noise;        /* how far off that may leave one call's figure */
	/* From a saved profile that states its percentiles but holds no histogram; else NULL. */
	uint64_t *stated_percentiles;
};

/* What became of a function's calls: calls = returned + unwound + open + lost. */
struct tally {
	uint64_t calls, returned, unwound, open, lost;
	uint64_t incomplete; /* returned, but the counters miss a slice */
	uint64_t left_out;   /* returned, but in no counter: they ran on a stack switched unseen */
	struct stats *counters; /* one for each of the profile's events */
};

struct profile_thread {
	int tid;
	char *name;
	struct tally tally;
};

struct profile_function {
	char *name;   /* demangled */
	char *symbol; /* as in the symbol table; NULL where that is the name */
	char *module;
	char *file; /* NULL if unknown */
	int line;
	uint64_t vaddr;
	char *exit; /* "uretprobe" or "ret"; NULL if unknown */
	struct tally tally;
	struct profile_thread *threads; /* with --per-thread */
	size_t thread_count;
};

struct profile_event {
	char *name;
	char *reason; /* why it was not measured; NULL if it was */
};

/* What one kind of probe adds to each event, as calibrated. */
struct profile_probe_cost {
	char *kind;
	double *cost;  /* one for each of the profile's events */
	double *noise; /* likewise */
};

struct profile {
	bool final;
	bool interval; /* the difference of two dumps */
	bool raw;      /* the probes' cost was left in */
	uint64_t elapsed_ns;
	uint64_t interval_start_ns; /* an interval runs from here to elapsed_ns */
	char **command;
	size_t command_count;
	int pid;
	bool has_exit_status; /* false while the target runs, and when it is not our child */
	int exit_status;
	struct profile_event *events; /* wall-ns, cpu-ns and off-cpu-ns come first */
	size_t event_count;
	struct profile_probe_cost *probe_costs;
	size_t probe_cost_count;
	struct profile_function *functions; /* a later dump of the same run only appends */
	size_t function_count;
	struct notes warnings;
};

/* Adds to a bucket, in any order. */
void histogram_add(struct histogram *histogram, uint32_t index, uint64_t count);

/* Adds `part` into `whole`. Either may be zeroed, without counters. */
void tally_merge(struct tally *whole, const struct tally *part, size_t event_count);
/* The figures for the event with that index; NULL if it has no samples, or the index is -1. */
const struct stats *tally_stats(const struct tally *tally, int event);
void tally_free(struct tally *tally, size_t event_count);

/* The event's index, or -1 if it was not asked for or not measured. */
int profile_find_measured(const struct profile *profile, const char *event_name);

/* Frees all that the profile points to, and zeroes it. */
void profile_free(struct profile *profile);
