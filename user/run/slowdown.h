/* From the probes' CPU time to the time that the target loses by it. */
#pragma once

#include "engine/uprobe/members.h"
#include "engine/uprobe/rests.h"

/* How the target used the machine of late. It starts zeroed. */
struct slowdown {
	uint64_t began_ns, looked_at_ns;
	struct member_clocks clocks;
	int tid; /* that took the most hits */
	uint64_t queued_ns;
	double cpus;      /* that it kept busy */
	double available; /* the share of its time in which that thread did not wait for a CPU */
	double recent_delay_ns, recent_cost_ns;
};

/* Call it when counting starts. */
void slowdown_begin(struct slowdown *slowdown, const struct collector *collector);
/* By how much the hits of the last `span_ns` have delayed the target. */
double slowdown_delay_ns(struct slowdown *slowdown, const struct collector *collector,
			 const struct metered *metered, uint64_t span_ns);
/* The delay that each nanosecond of the probes' CPU time has caused of late. */
double slowdown_scale(const struct slowdown *slowdown);
void slowdown_free(struct slowdown *slowdown);
