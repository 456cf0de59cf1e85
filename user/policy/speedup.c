#include "policy/speedup.h"

#include <math.h>

/* A hit in the target costs between these multiples of what calibration found. */
#define LEAST_PRICE 0.7
#define MOST_PRICE 1.6
#define FLAT_OUT 0.8
/* Shares of a thread's CPU time. Past the second, subtracting the probes' leaves mostly error. */
#define NEGLIGIBLE_SHARE 0.12
#define MOST_SUBTRACTED_SHARE 0.35

static bool has_instructions(const struct stretch *stretch)
{
	return stretch->used.instructions > 0 &&
	       stretch->used.uncounted_ns < stretch->used.cpu_ns / 20;
}

/* The time for which the thread did not wait for a CPU. */
static double available_ns(const struct stretch *stretch)
{
	return fmax(stretch->wall_ns - stretch->used.run_queue_ns, fmax(stretch->used.cpu_ns, 1));
}

static bool is_flat_out(const struct stretch *stretch)
{
	return stretch->used.cpu_ns > FLAT_OUT * available_ns(stretch);
}

static bool is_absent(const struct stretch *window, const struct stretch *off)
{
	double probes_ns = fmin(window->probes_ns, window->used.cpu_ns);

	return window->used.cpu_ns && !is_flat_out(off) &&
	       off->used.cpu_ns / available_ns(off) <
		       (window->used.cpu_ns - probes_ns / 2) / available_ns(window);
}

/* If it lost only the probes' time. */
static double limit_of(const struct stretch *window, const struct stretch *off)
{
	double own_ns = is_flat_out(off) ? window->used.cpu_ns : available_ns(window);

	return own_ns > MOST_PRICE * window->probes_ns
		       ? LEEWAY * own_ns / (own_ns - MOST_PRICE * window->probes_ns)
		       : INFINITY;
}

static double by_cpu_time(const struct stretch *window, const struct stretch *off, double price)
{
	return fmax(off->used.cpu_ns - off->probes_ns, 0) /
	       (window->used.cpu_ns - price * window->probes_ns);
}

struct speedup speedup_of(const struct stretch *window, const struct stretch *off,
			  bool has_other_callers)
{
	struct speedup speedup = { .by_time = off->wall_ns / window->wall_ns,
				   .limit = limit_of(window, off),
				   .is_absent = is_absent(window, off) };

	if (has_other_callers) {
		/* Nothing tells how far those got, unless the probes hardly slowed anyone. */
		speedup.is_absent = window->probes_ns <= NEGLIGIBLE_SHARE * window->used.cpu_ns;
		speedup.is_unknown = !speedup.is_absent;
		speedup.limit = speedup.is_absent ? speedup.limit : INFINITY;
	} else if (has_instructions(window) && has_instructions(off)) {
		speedup.is_measured = true;
		speedup.likely = off->used.instructions / window->used.instructions;
		speedup.low = speedup.likely / LEEWAY;
		speedup.high = speedup.likely * LEEWAY;
	} else if (window->probes_ns < MOST_SUBTRACTED_SHARE * window->used.cpu_ns) {
		speedup.is_measured = true;
		speedup.likely = by_cpu_time(window, off, 1);
		speedup.low = by_cpu_time(window, off, LEAST_PRICE) / LEEWAY;
		speedup.high = by_cpu_time(window, off, MOST_PRICE) * LEEWAY;
	} else {
		/* One that sleeps for a fixed time after its work looks like one with a timetable.
		 */
		speedup.is_absent &= speedup.limit <= MOST_GUESSED_SPEEDUP;
		speedup.is_unknown = window->used.cpu_ns > 0;
	}
	return speedup;
}
