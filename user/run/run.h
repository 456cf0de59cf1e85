/* One measurement, from the launch or attach to the last report. */
#pragma once

#include "collect/event_list.h"
#include "plan/plan.h"
#include "report/output.h"
#include "symbols/match.h"

struct run_options {
	char *const *command; /* NULL to attach to `pid` */
	int pid;
	struct specs *specs;
	struct event_list *events;
	struct output_options output;
	uint64_t interval_ns, duration_ns; /* 0 for none */
	enum exit_mode exit;
	bool children, raw, no_slide;
};

/* Returns the status for pmbpf to exit with. */
int run_measurement(const struct run_options *options);
