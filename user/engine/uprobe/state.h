/* What the parts of the uprobe engine share. */
#pragma once

#include "core/lookup.h"
#include "engine/counters.h"
#include "engine/engine.h"
#include "engine/needs.h"
#include "engine/readout.h"
#include "presence_maps.h"
#include "why_records.h"

#include "uprobe.skel.h"

_Static_assert(THREAD_GROUPS == METER_GROUPS, "hits are metered as they are counted");

/* For each slot, what a call through each pair of probes costs its caller, and how that varies. */
struct calibration {
	double call[ENTRY_KINDS][PROBE_KINDS][MAX_SLOTS];
	double noise[ENTRY_KINDS][PROBE_KINDS][MAX_SLOTS];
	double hit[PROBE_KINDS][MAX_SLOTS];    /* one that opens and closes nothing */
	double recording_uncounted[MAX_SLOTS]; /* as in struct probe_costs */
	double region[MAX_SLOTS], region_noise[MAX_SLOTS];
	double span[MAX_SLOTS], span_noise[MAX_SLOTS];
	enum probe_kind no_op_kind; /* known only with spans */
	struct noise subtraction;
};

struct presence {
	uint64_t
		paid_until_ns; /* the checks so far are within their share of the time until then */
	uint64_t next_repair_ns, check_count;
	size_t next_process;
	struct layout layouts[MAX_LAYOUTS]; /* those in the kernel's map, as a ring */
	size_t layout_count;
};

/* Calls on their way to the listener. */
struct records {
	struct ring_buffer *ring; /* NULL if there is no listener */
	int timer_fd;
	uint64_t next_allowance_ns;
	/* While the ring is drained: */
	struct readout_source source;
	size_t left;
};

struct uprobes {
	struct engine_options options;
	struct tracker *tracker;
	struct selection *selection;
	struct kernel_features features;
	bool has_regions, has_spans;
	enum engine_state state;

	struct plan_options plan_options;
	struct planner planner;
	struct plan plan; /* until it is applied */
	bool has_plan;
	uint64_t planned_changes, planned_arrivals, applied_drops;

	struct counters counters;
	struct uprobe_bpf *bpf;
	struct control *control;
	__u64 *valid_marks, *hits;
	struct site *sites;
	size_t site_count, site_capacity;
	struct site_values *site_values;
	struct point *points;
	size_t point_count;
	uint32_t rule_count, glob_count; /* that the kernel side has */
	struct ring_buffer *requests;
	struct records records;
	bool is_asked_for_plan;
	struct links own_links; /* closed last, because a close waits for any hold to end */
	struct calibration calibration;
	int64_t unix_offset_ns; /* from the monotonic clock to the time of day */

	uint32_t generation;
	struct map files, probes;    /* see probes.h */
	struct plan_return *returns; /* of the plan that was applied last */
	size_t return_count;
	uint64_t return_pause_ns;
	uint32_t *losing_exits; /* the functions that do, while a plan is applied */
	size_t losing_count;
	struct throttling throttling;
	struct why *why; /* or NULL */
	struct presence presence;
	struct meter meter;
	struct probe_use *uses; /* for each of its probes, by the last plan */
	double cost_ns;         /* of all hits in this epoch */
	/* What meter_read() has seen of the kernel side's counts: */
	uint64_t own_ns[THREAD_GROUPS], foreign_ns, unmeasured_ends, unmeasured_cpu_ns;
};

/* Function ids from here on are calibration's. */
#define FIRST_OWN_FUNCTION 0xffffff00U

/* How many entries of the totals a function can have, without --per-thread. */
static inline uint32_t shard_count(const struct uprobes *uprobes)
{
	size_t cpus = uprobes->counters.cpu_count;

	return cpus < MAX_SHARDS ? (uint32_t)cpus : MAX_SHARDS;
}

/* load.c */
int programs_load(struct uprobes *uprobes);
/* The hooks are on from the load. They must be on whenever probes count. */
int programs_hook_scheduler(struct uprobes *uprobes, bool on);
void programs_free(struct uprobes *uprobes);

/* calibrate.c */
int calibrate(struct uprobes *uprobes);

/* epochs.c */
struct totals_key totals_key_now(const struct uprobes *uprobes, uint32_t function, uint32_t shard);
/*
 * The function's calls in progress become lost, since their ends may go unseen; with NO_FUNCTION,
 * all do. Call it once the entries have stopped counting, and before the exits do.
 */
void calls_outdate(struct uprobes *uprobes, uint32_t function);
/* It waits some tens of milliseconds for the kernel, but the target does not. */
int epoch_begin(struct uprobes *uprobes);

/* entries.c: the map may change meanwhile, but no entry is seen half replaced. */
int for_each_entry(const struct bpf_map *map, entry_visitor *visit, void *context);

/* values.c */
/* Tells the planner what the functions' values need of their exits. */
void values_assess(struct selection *selection);
/* Once the map of sites has its size. */
void values_configure(struct uprobes *uprobes);
/* Call it while the probes have their plan, and before they get its roles. */
int values_apply(struct uprobes *uprobes);
/* Marks the probes that read memory, once the meter has each function's. See bpf/prefault.h. */
void values_choose_prefaults(struct uprobes *uprobes);

/* records.c: without a listener, these do nothing. */
void records_configure(struct uprobes *uprobes);
/* Once the probes are calibrated. It makes the engine's descriptor readable when a drain is due. */
int records_open(struct uprobes *uprobes);
/* Tells the listener of some calls, or of all. Call it before counting starts, too. */
void records_drain(struct uprobes *uprobes, bool is_final);
void records_close(struct records *records);

/* read.c */
struct readout_source maps_source(struct uprobes *uprobes);
/* As the engine's read(). */
int maps_read(struct uprobes *uprobes, const size_t *rows, struct profile *profile);
