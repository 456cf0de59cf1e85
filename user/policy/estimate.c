#include "policy/estimate.h"

#include <math.h>

#define STANDARD_ERRORS 3
#define CYCLES_FOR_BOUNDS 3
#define MOST_UNKNOWN 0.25
/* Beyond these, the figure would be chance. */
#define LEAST_BASIS 50
#define MOST_STANDARD_ERROR 0.2

static void add_unobserved(struct unobserved *sum, const struct unobserved *part, double sign)
{
	sum->time_ns += sign * part->time_ns;
	sum->unseen_ns += sign * part->unseen_ns;
	sum->unknown_ns += sign * part->unknown_ns;
	sum->seen += sign * part->seen;
	sum->basis += sign * part->basis;
	sum->likely += sign * part->likely;
	sum->low += sign * part->low;
	sum->high += sign * part->high;
	sum->unbounded_ns += sign * part->unbounded_ns;
}

/* How the rate changes from one cycle to the next tells how well a window speaks for its cycle. */
void estimate_add(struct estimate *function, const struct unobserved *part)
{
	if (part->time_ns <= 0)
		return;
	add_unobserved(&function->sum, part, 1);
	function->cycles++;
	if (part->unknown_ns || !part->unseen_ns)
		return;
	double change = part->likely - function->last_rate * part->time_ns;

	if (function->scaled_cycles++)
		function->variance += change * change / 2;
	function->last_rate = part->likely / part->time_ns;
}

void estimate_reset(struct estimate *function, const struct unobserved *part, uint64_t counted_hits)
{
	*function = (struct estimate){ .earlier_hits = counted_hits };
	add_unobserved(&function->sum, part, -1);
}

struct profile_estimate estimate_describe(const struct estimate *function, uint64_t counted_calls,
					  uint64_t counted_hits, double counted_ns)
{
	double calls = (double)counted_calls,
	       hits = (double)(counted_hits - function->earlier_hits);
	const struct unobserved *sum = &function->sum;
	/* A loop back to a function's start hits its entry too. */
	double calls_per_hit = hits > 0 ? fmin(calls / hits, 1) : 1;
	double known = calls + calls_per_hit * fmax(sum->seen, 0);
	struct profile_estimate estimate = { .unobserved = fmin(sum->time_ns / counted_ns, 1),
					     .calls_low = floor(known) };

	/* All were counted, but one at a window's edge may be taken for one on the other side. */
	if (sum->unseen_ns < 1) {
		estimate.calls = round(known);
		estimate.calls_low = floor(fmax(known - (double)function->cycles, calls));
		estimate.calls_high =
			ceil(fmax(calls, hits) + fmax(sum->seen, 0) + (double)function->cycles);
		return estimate;
	}
	if (sum->basis < LEAST_BASIS || sum->likely <= 0 ||
	    sum->unknown_ns > MOST_UNKNOWN * sum->unseen_ns)
		return estimate;

	/* A few cycles without an estimate, or without an upper bound, are taken to be like the
	 * others. */
	double likely = sum->likely * sum->unseen_ns / (sum->unseen_ns - sum->unknown_ns);
	double error = sqrt(function->variance) / sum->likely, margin = STANDARD_ERRORS * error;

	/* One cycle has no spread to tell its error by. */
	if (function->scaled_cycles > 1 && error <= MOST_STANDARD_ERROR)
		estimate.calls = round(known + calls_per_hit * likely);
	if (function->scaled_cycles < CYCLES_FOR_BOUNDS)
		return estimate;
	estimate.calls_low = floor(known + calls_per_hit * fmin(fmax(sum->low, 0), likely) *
						   fmax(1 - margin, 0));
	if (sum->unbounded_ns > MOST_UNKNOWN * sum->unseen_ns)
		return estimate;
	double high = sum->high * sum->unseen_ns / (sum->unseen_ns - sum->unbounded_ns);
	estimate.calls_high = ceil(known + calls_per_hit * fmax(high, likely) * (1 + margin));
	return estimate;
}
