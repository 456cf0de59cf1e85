/*
 * Threads that run side by side bear the probes' cost side by side, so it is divided by the CPUs in
 * use. A target that is mostly idle loses no more than the cost itself. And a thread that takes
 * most of the hits, or that must queue for a CPU, is delayed by more than the average.
 */
#include "run/slowdown.h"

#include <math.h>

#include "core/system.h"
#include "engine/uprobe/progress.h"

/* The kernel brings a running thread's CPU time up to date only at its ticks. */
#define SHORTEST_LOOK_NS (12 * NS_PER_MS)
#define LONGEST_LOOK_NS (100 * NS_PER_MS)
#define LEAST_AVAILABLE 0.05

static void look(struct slowdown *slowdown, const struct collector *collector, int tid)
{
	uint64_t now_ns = monotonic_ns();
	double span_ns = (double)(now_ns - slowdown->looked_at_ns);
	double used_ns = members_take_cpu_ns(&slowdown->clocks, collector);
	uint64_t queued_ns = slowdown->tid ? progress_queued_ns(slowdown->tid) : 0;

	if (used_ns >= 0)
		slowdown->cpus = used_ns / span_ns;
	if (queued_ns && queued_ns >= slowdown->queued_ns)
		slowdown->available = fmax(1 - (double)(queued_ns - slowdown->queued_ns) / span_ns,
					   LEAST_AVAILABLE);
	if (tid && tid != slowdown->tid) {
		slowdown->tid = tid;
		queued_ns = progress_queued_ns(tid);
	}
	slowdown->queued_ns = queued_ns;
	slowdown->looked_at_ns = now_ns;
}

void slowdown_begin(struct slowdown *slowdown, const struct collector *collector)
{
	members_take_cpu_ns(&slowdown->clocks, collector);
	slowdown->began_ns = slowdown->looked_at_ns = monotonic_ns();
	slowdown->tid = 0;
	slowdown->cpus = 0;
	slowdown->available = 1;
}

double slowdown_delay_ns(struct slowdown *slowdown, const struct collector *collector,
			 const struct metered *metered, uint64_t span_ns)
{
	uint64_t now_ns = monotonic_ns(), since_ns = now_ns - slowdown->looked_at_ns;
	size_t worst = 0;

	for (size_t group = 1; group < THREAD_GROUPS; group++) {
		if (metered->group_ns[group] > metered->group_ns[worst])
			worst = group;
	}
	if (since_ns >= LONGEST_LOOK_NS ||
	    (since_ns >= SHORTEST_LOOK_NS && since_ns >= (now_ns - slowdown->began_ns) / 4))
		look(slowdown, collector,
		     metered->all_ns > 0 ? collector_last_thread(collector, worst) : 0);

	double threads_in_group = ceil(slowdown->cpus / slowdown->available / THREAD_GROUPS);
	double on_average_ns = metered->all_ns / fmax(slowdown->cpus, slowdown->available);
	double at_worst_ns =
		metered->group_ns[worst] / fmax(threads_in_group, 1) / slowdown->available;
	double delay_ns = fmin(fmax(on_average_ns, at_worst_ns), (double)span_ns);
	double fading = exp(-(double)span_ns / NS_PER_SECOND);

	slowdown->recent_delay_ns = slowdown->recent_delay_ns * fading + delay_ns;
	slowdown->recent_cost_ns = slowdown->recent_cost_ns * fading + metered->all_ns;
	return delay_ns;
}

double slowdown_scale(const struct slowdown *slowdown)
{
	return slowdown->recent_delay_ns > 1 ? slowdown->recent_delay_ns / slowdown->recent_cost_ns
					     : 1;
}

void slowdown_free(struct slowdown *slowdown)
{
	members_free_clocks(&slowdown->clocks);
}
