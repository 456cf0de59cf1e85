/*
 * An engine is a way to observe the tracker's processes. These are all that the rest of pmbpf knows
 * of one, in the order of a run. An operation that an engine has no use for is NULL.
 */
#pragma once

#include "core/ended_call.h"
#include "core/meter.h"
#include "engine/event_list.h"
#include "engine/selection.h"
#include "target/tracker.h"

struct engine_options {
	bool probe, sample;
	bool patch; /* with `probe`: uprobes are only for the functions that cannot be patched */
	bool paused;
	struct event_list *events; /* an engine gives them their slots and reasons */
	enum exit_mode exit;
	bool no_slide, raw;
	size_t hot;            /* how many functions may be chosen during the run */
	double max_overhead;   /* 0.02 for 2%; 0 for no limit */
	uint64_t frequency_hz; /* of the samples; 0 for the default */
	/* What is recorded beyond each function's totals: */
	bool threads, paths;
	bool off_cpu;        /* the stacks in which sampled threads wait */
	bool lines;          /* the samples by address, with their lines and inlined functions */
	bool listings;       /* and the source or the instructions of their functions */
	bool saves_listings; /* in a profile, whose size bounds them */
	bool histograms;     /* of all events; wall time always has one */
	size_t slowest;
	uint64_t slower_than_ns; /* a shorter call is neither among the slowest, nor told of */
	bool has_values;         /* some function may have a --key, a --where or a --show */
	bool why;
	struct call_listener listener; /* if it has functions, the engines tell it of each call */
};

/* Whether functions may be throttled, so that probes come and go all the time. */
static inline bool engine_throttles(const struct engine_options *options)
{
	return options->hot || options->max_overhead;
}

/* The limit on the slowdown; 0 for none. --hot has one for the functions that it chooses. */
static inline double engine_limit(const struct engine_options *options, const struct scope *scope)
{
	const double hot_launched = 0.2, hot_attached = 0.05;

	if (options->max_overhead || !options->hot)
		return options->max_overhead;
	return scope->launched ? hot_launched : hot_attached;
}

/* Whether a stopped pmbpf would leave the target paused, or with a cost past its limit. */
static inline bool engine_needs_watchdog(const struct engine_options *options)
{
	return options->patch || engine_throttles(options);
}

/* All of it outlives the engines. */
struct engine_context {
	struct engine_options options;
	struct tracker *tracker;
	struct selection *selection;
};

enum engine_state {
	ENGINE_STOPPED, /* the target runs as if the engine were not there */
	ENGINE_COUNTING,
	ENGINE_ENDED, /* stopped for good, with the calls in progress left open */
};

struct engine_type {
	/* Returns the engine, or NULL if the options do not ask for it. It needs no rights. */
	void *(*open)(const struct engine_context *context);
	/*
	 * Says for each selected function how it would be measured, or why it cannot be. It changes
	 * nothing else, and costs little unless the modules' counters have moved.
	 */
	void (*assess)(void *engine);
	/* Sets up the kernel's side, once the tracker has. The engine is stopped. */
	int (*load)(void *engine);
	/* Measures the functions as they were last assessed. */
	int (*apply)(void *engine);
	int (*throttle)(void *engine, const struct throttling *throttling);
	int (*process_event)(void *engine, const struct process_event *event);
	int (*set_state)(void *engine, enum engine_state state);
	/* Begins a new epoch: all figures start from nothing. */
	int (*reset)(void *engine);
	/* Valid until the next operation. */
	const struct meter *(*meter)(void *engine);
	struct sampling_cost (*sampling_cost)(void *engine);
	void (*limit_sampling)(void *engine, enum sampling_state state);
	/*
	 * Adds this epoch's figures, and warnings. `rows` has each id's place among the profile's
	 * functions, or NO_ROW. With NULL, it leaves the functions' figures out.
	 */
	int (*read)(void *engine, const size_t *rows, struct profile *profile);
	/* Readable when there are records to drain. */
	int (*fd)(void *engine);
	int (*drain)(void *engine);
	void (*close)(void *engine);
};

struct engine {
	const struct engine_type *type;
	void *state;
};

#define MAX_ENGINES 4

/* It ends with NULL. */
extern const struct engine_type *const engine_table[MAX_ENGINES + 1];
