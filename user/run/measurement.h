/* One run's target, with the probes and the sampler that measure it. */
#pragma once

#include "engine/sample/sampler.h"
#include "run/downloads.h"
#include "run/hot.h"
#include "run/probing.h"

struct measurement {
	const struct run_options *options;
	struct scope scope;
	/* Each is NULL if it was not asked for, and once the measurement has ended. */
	struct probing *probing;
	struct sampler *sampler;
	struct hot *hot;
	struct downloads downloads; /* while there is `probing` */
	bool has_ended, is_stopped;
	uint64_t start_ns, counted_from_ns, stopped_at_ns; /* on the monotonic clock */
	uint64_t stopped_ns;                               /* in the stops that are over */
	uint64_t resets;
};

/* Finds the target. A program that it launches waits. Call measurement_close() in any case. */
int measurement_open(const struct run_options *options, struct measurement *measurement);
/* Sets up what the options ask for and the report needs, and lets a launched program run. */
int measurement_start(struct measurement *measurement, const struct output *output);
/* Starts or stops counting. */
int measurement_switch(struct measurement *measurement);
int measurement_reset(struct measurement *measurement);

/* When measurement_timer() has something to do; 0 for never. */
uint64_t measurement_deadline_ns(const struct measurement *measurement);
int measurement_timer(struct measurement *measurement);
/* Whether processes that the targets started are measured, and outlive them. */
bool measurement_has_children_left(const struct measurement *measurement);

/* The figures so far. The final ones end the counting. The caller frees the profile in any case. */
int measurement_read(struct measurement *measurement, bool final, struct profile *profile);
/* Waits until the target is as it was. */
void measurement_end(struct measurement *measurement);
void measurement_close(struct measurement *measurement);
