#include "run/speedup.h"

#include <math.h>

/* A hit in the target costs between these multiples of what calibration found. */
#define LEAST_PRICE 0.7
#define MOST_PRICE 1.6
#define FLAT_OUT 0.8
#define SWAMPED 0.35
/* How far the work for each call may differ between two stretches. */
#define LEEWAY 1.1
#define STANDARD_ERRORS 2

static bool has_instructions(const struct stretch *stretch)
{
	return stretch->used.instructions > 0 &&
	       stretch->used.uncounted_ns < stretch->used.cpu_ns / 20;
}

static bool is_swamped(const struct stretch *window)
{
	return window->probes_ns > SWAMPED * window->used.cpu_ns;
}

static double unqueued_ns(const struct stretch *stretch)
{
	return fmax(stretch->wall_ns - stretch->used.queued_ns, fmax(stretch->used.cpu_ns, 1));
}

static bool is_flat_out(const struct stretch *stretch)
{
	return stretch->used.cpu_ns > FLAT_OUT * unqueued_ns(stretch);
}

bool speedup_needs_samples(const struct stretch *window)
{
	return is_swamped(window) && !has_instructions(window);
}

bool speedup_is_absent(const struct stretch *window, const struct stretch *rest)
{
	double probes_ns = fmin(window->probes_ns, window->used.cpu_ns);

	return !is_flat_out(rest) &&
	       rest->used.cpu_ns / unqueued_ns(rest) <
		       (window->used.cpu_ns - probes_ns / 2) / unqueued_ns(window);
}

double speedup_limit(const struct stretch *window, const struct stretch *rest)
{
	double own_ns = is_flat_out(rest) ? window->used.cpu_ns : unqueued_ns(window);

	return own_ns > MOST_PRICE * window->probes_ns
		       ? LEEWAY * own_ns / (own_ns - MOST_PRICE * window->probes_ns)
		       : INFINITY;
}

static double by_cpu_time(const struct stretch *window, const struct stretch *rest, double price)
{
	double work_ns = window->used.cpu_ns - price * window->probes_ns;

	return work_ns > 0 ? fmax(rest->used.cpu_ns - rest->probes_ns, 0) / work_ns : INFINITY;
}

struct multiple speedup_measure(struct pace *pace, double pacing, const struct stretch *window,
				const struct stretch *rest)
{
	double ratio, error;

	if (has_instructions(window) && has_instructions(rest)) {
		ratio = rest->used.instructions / window->used.instructions;
		return (struct multiple){ true, ratio, ratio / LEEWAY, ratio * LEEWAY, false };
	}
	if (pace && pacing > 0 && pace_compare(pace, &ratio, &error)) {
		double margin = LEEWAY + STANDARD_ERRORS * error;

		if (isinf(error))
			return (struct multiple){ .is_hidden = true };
		ratio *= pacing;
		/* A trap's after-effects count as the target's own time, and can be most of it. */
		return (struct multiple){ true, ratio, ratio / margin, INFINITY, false };
	}
	if (is_swamped(window) || !window->used.cpu_ns)
		return (struct multiple){ .is_known = false };
	return (struct multiple){ true, by_cpu_time(window, rest, 1),
				  by_cpu_time(window, rest, LEAST_PRICE) / LEEWAY,
				  by_cpu_time(window, rest, MOST_PRICE) * LEEWAY, false };
}
