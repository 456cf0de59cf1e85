/* The stages of one measurement, set up and joined together. */
#pragma once

#include "run/follow.h"
#include "run/run.h"
#include "target/target.h"

struct measurement {
	const struct run_options *options;
	struct target target;
	struct output *output;
	struct selection selection;
	struct collector *collector; /* NULL once the probes are gone */
	struct follower follower;
	uint64_t start_ns;
	bool cannot_report; /* the user has been told why */
};

/* Finds the target. A program that it launches waits, and has inherited nothing of pmbpf's. */
int measurement_open(const struct run_options *options, struct measurement *measurement);
/* Sets the probes, and lets a launched program run. */
int measurement_start(struct measurement *measurement);
int measurement_report(struct measurement *measurement);
/* Writes the final report, and removes the probes. */
int measurement_finish(struct measurement *measurement);
void measurement_close(struct measurement *measurement);
