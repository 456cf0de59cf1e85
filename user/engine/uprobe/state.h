/* What the parts of the collector share. */
#pragma once

#include "engine/uprobe/collector.h"
#include "engine/uprobe/counters.h"
#include "engine/uprobe/links.h"
#include "engine/uprobe/probe_state.h"

#include "pmbpf.skel.h"

/* For each slot, what a call through each pair of probes costs its caller, and how that varies. */
struct calibration {
	double call[ENTRY_KINDS][PROBE_KINDS][MAX_SLOTS];
	double noise[ENTRY_KINDS][PROBE_KINDS][MAX_SLOTS];
	double hit[PROBE_KINDS][MAX_SLOTS]; /* one that opens and closes nothing */
	double region[MAX_SLOTS], region_noise[MAX_SLOTS];
	double relative_noise[MAX_SLOTS]; /* of any amount that was subtracted */
};

struct collector {
	struct collector_options options;
	struct counters counters;
	struct pmbpf_bpf *bpf;
	struct control *control;
	__u64 *trust, *hits;
	struct site *sites;
	size_t site_count, site_capacity;
	struct ring_buffer *ring;
	struct notice *notices;
	size_t notice_count;

	uint32_t generation;
	struct probes probes;
	struct links own_links; /* closed last, because a close waits for any hold to end */
	struct calibration calibration;
	int64_t unix_offset_ns; /* from the monotonic clock to the time of day */
};

/* Function ids from here on are calibration's. */
#define FIRST_OWN_FUNCTION 0xffffff00U

size_t totals_size(const struct collector *collector);
/* How many entries of the totals a function can have, without --per-thread. */
uint32_t shard_count(const struct collector *collector);
/* A function's key in the present era. */
struct totals_key totals_key_now(const struct collector *collector, uint32_t function,
				 uint32_t shard);
/* Calls of the function that began before this period are outdated. */
uint64_t trusted_from(const struct collector *collector, uint32_t function);

/* The map may change meanwhile, but no entry is seen half replaced. */
typedef void entry_visitor(void *context, const void *key, const void *value);
int for_each_entry(const struct bpf_map *map, entry_visitor *visit, void *context);

/* A link for `on_site`, or with `at_return` for the uretprobes, but for its places. */
struct multi_link probes_link(const struct collector *collector, bool at_return, int pid);
/* Begins to close every probe's link. */
void probes_remove(struct collector *collector);
/* Waits until they are closed. */
void probes_free(struct collector *collector);

void paths_size_map(struct collector *collector);
void slowest_size_maps(struct collector *collector);
void slowest_set_clock(struct collector *collector);

int calibrate(struct collector *collector);
