/* The exact half of a measurement: from the user's names to probes that count. */
#pragma once

#include "run/budget.h"
#include "run/follow.h"
#include "run/run.h"

struct probing {
	struct selection selection;
	struct collector *collector;
	struct follower follower;
	struct budget *budget;
};

/* What is recorded beyond each function's totals. */
struct probing_detail {
	bool threads, paths;
	bool histograms; /* of all events; wall time always has one */
	size_t slowest;
};

/* Sets the probes, unless the run begins paused. They count from probing_switch(). */
int probing_open(const struct run_options *options, struct probing_detail detail,
		 struct scope *scope, struct probing **probing);
/* Waits until the probes are gone. */
void probing_close(struct probing *probing);

/* When off, the target has no probes, and the scheduler no hook. */
int probing_switch(struct probing *probing, bool on);
int probing_reset(struct probing *probing);
/* Stops counting for good, and begins to remove the probes. The figures can still be read. */
void probing_detach(struct probing *probing);

/* When probing_timer() has something to do; 0 for never. */
uint64_t probing_deadline_ns(const struct probing *probing);
int probing_timer(struct probing *probing);

/* Sets the profile's events and functions, and adds warnings. */
int probing_read(struct probing *probing, struct profile *profile);
