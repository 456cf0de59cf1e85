/* From the probes' CPU time to the time that the target loses by it. */
#pragma once

#include "policy/reading.h"

/* How the target used the machine of late. It starts zeroed. */
struct slowdown {
	uint64_t began_ns, clocks_at_ns;
	double cpu_ns, run_queue_ns;   /* at that time */
	double group_ns[METER_GROUPS]; /* at the last reading */
	double ungrouped_ns;           /* likewise, with the hooks */
	int busiest_tid;               /* that took the most hits */
	double cpus;                   /* that the target kept busy */
	double available; /* the share of its time in which that thread did not wait for a CPU */
	double recent_delay_ns, recent_cost_ns;
};

struct delay {
	double cost_ns;  /* the CPU time that measuring took */
	double delay_ns; /* by how much that delayed the target */
};

/* Call it when counting starts, with clocks. */
void slowdown_begin(struct slowdown *slowdown, const struct reading *reading);
bool slowdown_wants_clocks(const struct slowdown *slowdown, uint64_t now_ns);
/* For the `span_ns` since the last reading. */
struct delay slowdown_read(struct slowdown *slowdown, const struct reading *reading,
			   uint64_t span_ns);
/* The delay by a cost that the threads bear alike. */
double slowdown_spread(const struct slowdown *slowdown, double cost_ns);
/* The delay that each nanosecond of the probes' CPU time has caused of late. */
double slowdown_scale(const struct slowdown *slowdown);
