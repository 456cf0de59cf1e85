/* All that a policy knows of the world at one moment. */
#pragma once

#include "core/meter.h"

struct reading {
	uint64_t now_ns;
	const struct meter *meter;
	double hooks_ns; /* that the tracker's hooks and holds have taken, since the start */
	struct sampling_cost sampling;
	bool is_choosing; /* --hot needs samples */
	bool is_on_trial; /* --hot is judging functions by their full cost */
	unsigned cpu_count;

	/* These take system calls, so they are there only when the policy asks. */
	bool has_clocks;
	bool has_ended;      /* no process is left, and so no clock */
	double cpu_ns;       /* of all the target's processes and their children, since the start */
	double run_queue_ns; /* of the busiest thread, since it was named; negative if unknown */
	/* Reading these interrupts the threads. The policy names one in each group. */
	struct thread_usage threads[METER_GROUPS];
};
