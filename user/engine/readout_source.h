/* What an engine gives the readout: the tables of maps.h, and what it knows of their gaps. */
#pragma once

#include "engine/engine.h"
#include "maps.h"

enum readout_table {
	TABLE_TOTALS,     /* struct totals_key, struct totals */
	TABLE_PATHS,      /* struct path_key, struct path_totals */
	TABLE_CHUNKS,     /* struct chunk_key, struct chunk */
	TABLE_SLOW_CALLS, /* struct slow_key, struct kept_call */
	TABLE_KEYS,       /* anything, struct key_entry. Two ids may have the same value */
};

typedef void entry_visitor(void *context, const void *key, const void *value);

/* For each slot, how far off the subtraction of the probes' cost may be. */
struct noise {
	double relative[MAX_SLOTS];    /* of any amount that was subtracted */
	double most_inside[MAX_SLOTS]; /* of a call's own probes; 0 if cold ones add no more */
};

#define NO_SLOT (-1)

struct readout_source {
	const struct engine_options *options;
	const struct tracker *tracker;
	const struct selection *selection;
	bool is_patched; /* it fills the functions of which the plan says the same */
	void *engine;
	int (*for_each)(void *engine, enum readout_table table, entry_visitor *visit,
			void *context);
	/* Calls of the function that began before this sequence number are outdated. */
	uint64_t (*valid_from)(const void *engine, uint32_t function);
	/* Sets `ended->call.why`, and the waits, which last until it is called again. May be NULL.
	 */
	void (*explain)(void *engine, uint32_t function, const struct slow_call *call,
			struct ended_call *ended);
	size_t slot_count;
	int slots[MAX_SLOTS]; /* for each of the options' events */
	const struct noise *noise;
	int64_t *unix_offset_ns; /* from the monotonic clock to the time of day; it starts as 0 */
	const char *keeper;      /* of the tables, for messages */
	const char *why_unwinding_is_unseen; /* NULL if each way that is known has a probe */
	const char *why_left_out;            /* NULL if only coroutines are to blame */
	uint64_t gap_ns;                     /* CPU time within calls that perf counters miss */
	bool has_dropped, path_was_too_long, paths_were_full, slow_call_was_missed;
};
