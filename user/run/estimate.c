#include "run/estimate.h"

#include <math.h>
#include <stdlib.h>

#include "core/alloc.h"

#define STANDARD_ERRORS 3
#define RESTS_FOR_BOUNDS 3
#define MOST_UNKNOWN 0.25

struct estimated {
	struct unobserved sum;
	size_t rests;
	double last_rate, variance;
};

static void add_unobserved(struct unobserved *sum, const struct unobserved *part, double sign)
{
	sum->time_ns += sign * part->time_ns;
	sum->unknown_ns += sign * part->unknown_ns;
	sum->seen += sign * part->seen;
	sum->likely += sign * part->likely;
	sum->low += sign * part->low;
	sum->high += sign * part->high;
	sum->unbounded_ns += sign * part->unbounded_ns;
}

/* How the rate changes from one round to the next tells how well a window speaks for a rest. */
static void add_rest(struct estimated *function, const struct unobserved *part)
{
	if (part->time_ns <= 0)
		return;
	double change = part->likely - function->last_rate * part->time_ns;

	if (function->rests++)
		function->variance += change * change / 2;
	function->last_rate = part->likely / part->time_ns;
	add_unobserved(&function->sum, part, 1);
}

static struct unobserved *take_round(struct estimates *estimates, struct round *round, bool goes_on)
{
	size_t count;
	struct unobserved *parts = round_estimate(round, goes_on, &count);

	while (estimates->count < count)
		*ARRAY_APPEND(estimates->functions, estimates->count) = (struct estimated){ 0 };
	return parts;
}

void estimates_add(struct estimates *estimates, struct round *round, bool goes_on)
{
	struct unobserved *parts = take_round(estimates, round, goes_on);

	for (size_t id = 0; id < estimates->count; id++)
		add_rest(&estimates->functions[id], &parts[id]);
	free(parts);
}

/* The round in progress will be added whole, so its part so far is taken off now. */
void estimates_reset(struct estimates *estimates, struct round *round)
{
	struct unobserved *parts = take_round(estimates, round, false);

	for (size_t id = 0; id < estimates->count; id++) {
		estimates->functions[id] = (struct estimated){ 0 };
		add_unobserved(&estimates->functions[id].sum, &parts[id], -1);
	}
	free(parts);
}

static struct profile_estimate estimate_of(const struct estimated *function, double calls,
					   double counted_hits, double counted_ns)
{
	const struct unobserved *sum = &function->sum;
	/* A loop back to a function's start hits its entry too. */
	double calls_per_hit = counted_hits > 0 ? fmin(calls / counted_hits, 1) : 1;
	double known = calls + calls_per_hit * fmax(sum->seen, 0);
	double likely = fmax(sum->likely, 0);
	double error = likely > 0 ? STANDARD_ERRORS * sqrt(function->variance) / likely : 0;
	struct profile_estimate estimate = { .unobserved = fmin(sum->time_ns / counted_ns, 1),
					     .calls_low = floor(known) };

	if (sum->unknown_ns <= MOST_UNKNOWN * sum->time_ns)
		estimate.calls = round(known + calls_per_hit * likely);
	if (function->rests < RESTS_FOR_BOUNDS)
		return estimate;
	estimate.calls_low =
		floor(known + calls_per_hit * fmin(fmax(sum->low, 0), likely) * fmax(1 - error, 0));
	/* A few rests without an upper bound are taken to be like the others. */
	double high = sum->high * sum->time_ns / (sum->time_ns - sum->unbounded_ns);
	if (sum->unbounded_ns <= MOST_UNKNOWN * sum->time_ns && likely > 0)
		estimate.calls_high =
			ceil(known + calls_per_hit * fmax(high, likely) * (1 + error));
	return estimate;
}

void estimates_describe(struct estimates *estimates, struct round *round,
			const struct collector *collector, const size_t *rows, double counted_ns,
			struct profile *profile)
{
	struct unobserved *parts = take_round(estimates, round, false);
	struct entries *entries = alloc_zeroed(estimates->count, sizeof(*entries));
	bool has_rested = false;

	collector_entries(collector, entries, estimates->count);
	for (size_t id = 0; id < estimates->count; id++) {
		struct estimated function = estimates->functions[id];

		add_rest(&function, &parts[id]);
		if (function.sum.time_ns <= 0 || rows[id] >= profile->function_count)
			continue;
		struct profile_function *row = &profile->functions[rows[id]];
		row->estimate = estimate_of(&function, (double)row->tally.calls,
					    (double)entries[id].counted, counted_ns);
		has_rested = true;
	}
	if (has_rested && profile->function_count > 1)
		notes_add(&profile->warnings,
			  "while a function's probes rest, its time counts in its caller's `self`");
	free(entries);
	free(parts);
}

void estimates_free(struct estimates *estimates)
{
	free(estimates->functions);
}
