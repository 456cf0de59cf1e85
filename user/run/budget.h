/* What the probes cost the target, and holding that to a limit by resting the hottest functions. */
#pragma once

#include "engine/uprobe/probes.h"
#include "run/selection.h"

struct budget_options {
	double limit; /* 0.02 for 2%; with 0, the cost is only estimated */
	struct selection *selection;
	struct collector *collector;
};

struct budget;

/* Call it before collector_start(). The budget begins stopped. */
struct budget *budget_open(const struct budget_options *options);
void budget_close(struct budget *budget);

/* When budget_timer() has something to do; 0 for never. */
uint64_t budget_deadline_ns(const struct budget *budget);
int budget_timer(struct budget *budget);

/* Call it just after counting has started, and just before it stops. */
void budget_switch(struct budget *budget, bool on);
void budget_reset(struct budget *budget);
/* Sets the overhead, and each function's estimate, in a profile from snapshot_take(). */
void budget_describe(struct budget *budget, struct profile *profile);
