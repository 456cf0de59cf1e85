/* What sampling costs a thread. */
#pragma once

#include <linux/perf_event.h>

/* Each is 0 if it is unknown. */
struct sample_cost {
	double sample_ns;
	double switch_ns; /* the kernel stops and starts a thread's event as it leaves a CPU and
			     returns */
};

/* Samples the calling thread for a few milliseconds, as `event` would. */
struct sample_cost sample_cost_measure(const struct perf_event_attr *event);
