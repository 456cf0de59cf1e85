/* What the user asked to have measured, from the launch or attach to the last report. */
#pragma once

#include "code/plan.h"
#include "engine/uprobe/event_list.h"
#include "report/output.h"
#include "symbols/names/match.h"
#include "target/scope.h"

struct run_options {
	struct scope_options scope;
	struct launch_environment environment;
	struct specs *specs;
	struct notes regions;
	struct event_list *events;
	struct output_options output;
	uint64_t interval_ns, duration_ns; /* 0 for none */
	enum exit_mode exit;
	double max_overhead;   /* 0.02 for 2%; 0 for no limit */
	const char *listen;    /* [HOST]:PORT, or NULL */
	size_t hot;            /* how many of the hottest functions to find and measure */
	size_t repeat;         /* 0 to run once */
	uint64_t frequency_hz; /* of the samples; 0 for the default */
	bool probe, sample;
	bool children, raw, no_slide, force, paused, live;
};

/* Returns the status for pmbpf to exit with. */
int run_measurement(const struct run_options *options);
