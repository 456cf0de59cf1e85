/*
 * Threads that run side by side bear the probes' cost side by side, so it is divided by the CPUs in
 * use. A target that is mostly idle loses no more than the cost itself. And a thread that takes
 * most of the hits, or that must queue for a CPU, is delayed by more than the average.
 */
#include "policy/slowdown.h"

#include <math.h>

#include "core/system.h"

/* The kernel brings a running thread's CPU time up to date only at its ticks. */
#define SHORTEST_CLOCK_SPAN_NS (12 * NS_PER_MS)
#define LONGEST_CLOCK_SPAN_NS (100 * NS_PER_MS)
#define LEAST_AVAILABLE 0.05

static double ungrouped_ns(const struct reading *reading)
{
	return reading->meter->ungrouped_ns + reading->hooks_ns + reading->sampling.known_ns;
}

void slowdown_begin(struct slowdown *slowdown, const struct reading *reading)
{
	slowdown->began_ns = slowdown->clocks_at_ns = reading->now_ns;
	slowdown->cpu_ns = reading->cpu_ns;
	slowdown->ungrouped_ns = ungrouped_ns(reading);
	slowdown->busiest_tid = 0;
	slowdown->cpus = 0;
	slowdown->available = 1;
}

bool slowdown_wants_clocks(const struct slowdown *slowdown, uint64_t now_ns)
{
	uint64_t span_ns = now_ns - slowdown->clocks_at_ns;

	return span_ns >= LONGEST_CLOCK_SPAN_NS ||
	       (span_ns >= SHORTEST_CLOCK_SPAN_NS && span_ns >= (now_ns - slowdown->began_ns) / 4);
}

static void take_clocks(struct slowdown *slowdown, const struct reading *reading, int busiest_tid)
{
	double span_ns = (double)(reading->now_ns - slowdown->clocks_at_ns);
	double waited_ns = reading->run_queue_ns - slowdown->run_queue_ns;

	double cpus = (reading->cpu_ns - slowdown->cpu_ns) / span_ns;

	/* A process that joins or ends can bring all its past along. */
	if (!reading->has_ended && cpus >= 0)
		slowdown->cpus = reading->cpu_count ? fmin(cpus, reading->cpu_count) : cpus;
	if (reading->run_queue_ns >= 0 && waited_ns >= 0)
		slowdown->available = fmax(1 - waited_ns / span_ns, LEAST_AVAILABLE);
	slowdown->clocks_at_ns = reading->now_ns;
	slowdown->cpu_ns = reading->cpu_ns;
	slowdown->run_queue_ns = reading->run_queue_ns;
	if (busiest_tid && busiest_tid != slowdown->busiest_tid) {
		slowdown->busiest_tid = busiest_tid;
		slowdown->run_queue_ns = 0;
	}
}

double slowdown_spread(const struct slowdown *slowdown, double cost_ns)
{
	return cost_ns / fmax(slowdown->cpus, slowdown->available);
}

struct delay slowdown_read(struct slowdown *slowdown, const struct reading *reading,
			   uint64_t span_ns)
{
	const struct meter *meter = reading->meter;
	double cost_ns = ungrouped_ns(reading) - slowdown->ungrouped_ns;
	double worst_ns = 0;
	int busiest_tid = 0;

	slowdown->ungrouped_ns += cost_ns;
	for (size_t group = 0; group < METER_GROUPS; group++) {
		double group_ns = meter->group_ns[group] - slowdown->group_ns[group];

		slowdown->group_ns[group] = meter->group_ns[group];
		cost_ns += group_ns;
		if (group_ns > worst_ns) {
			worst_ns = group_ns;
			busiest_tid = meter->last_tids[group];
		}
	}
	if (reading->has_clocks && slowdown_wants_clocks(slowdown, reading->now_ns))
		take_clocks(slowdown, reading, busiest_tid);

	double threads_in_group = ceil(slowdown->cpus / slowdown->available / METER_GROUPS);
	double on_average_ns = slowdown_spread(slowdown, cost_ns);
	double at_worst_ns = worst_ns / fmax(threads_in_group, 1) / slowdown->available;
	double delay_ns = fmin(fmax(on_average_ns, at_worst_ns), (double)span_ns);
	double fading = exp(-(double)span_ns / NS_PER_SECOND);

	slowdown->recent_delay_ns = slowdown->recent_delay_ns * fading + delay_ns;
	slowdown->recent_cost_ns = slowdown->recent_cost_ns * fading + cost_ns;
	return (struct delay){ cost_ns, delay_ns };
}

double slowdown_scale(const struct slowdown *slowdown)
{
	return slowdown->recent_delay_ns > 1 ? slowdown->recent_delay_ns / slowdown->recent_cost_ns
					     : 1;
}
