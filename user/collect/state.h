/* What the parts of the collector share. */
#pragma once

#include "collect/collector.h"
#include "collect/counters.h"
#include "collect/links.h"
#include "collect/probe_state.h"

#include "pmbpf.skel.h"

/* For each slot, what a call through each pair of probes costs its caller, and how that varies. */
struct calibration {
	double call[ENTRY_KINDS][PROBE_KINDS][MAX_SLOTS];
	double noise[ENTRY_KINDS][PROBE_KINDS][MAX_SLOTS];
	double relative_noise[MAX_SLOTS]; /* of any amount that was subtracted */
};

struct collector {
	struct collector_options options;
	struct counters counters;
	struct pmbpf_bpf *bpf;
	struct control *control;
	struct site *sites;
	size_t site_count, site_capacity;
	struct ring_buffer *ring;
	struct notice *notices;
	size_t notice_count;

	uint32_t generation;
	struct probes probes;
	struct links own_links; /* closed last, because a close waits for any hold to end */
	struct calibration calibration;
};

/* Function ids from here on are calibration's. */
#define FIRST_OWN_FUNCTION 0xffffff00U

size_t totals_size(const struct collector *collector);

/* A link for `on_site`, or with `at_return` for the uretprobes, but for its places. */
struct multi_link probes_link(const struct collector *collector, bool at_return, int pid);
/* Begins to close every probe's link. */
void probes_remove(struct collector *collector);
/* Waits until they are closed. */
void probes_free(struct collector *collector);

int calibrate(struct collector *collector);
