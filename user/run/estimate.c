#include "run/estimate.h"

#include <math.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "engine/uprobe/pace.h"

#define STANDARD_ERRORS 3
#define RESTS_FOR_BOUNDS 3
#define MOST_UNKNOWN 0.25
/* Beyond these, the figure would be chance. */
#define LEAST_BASIS 50
#define MOST_STANDARD_ERROR 0.2

struct estimated {
	struct unobserved sum;
	size_t rests, scaled_rests;
	double last_rate, variance;
};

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

/* How the rate changes from one round to the next tells how well a window speaks for a rest. */
static void add_rest(struct estimated *function, const struct unobserved *part)
{
	if (part->time_ns <= 0)
		return;
	add_unobserved(&function->sum, part, 1);
	function->rests++;
	if (part->unknown_ns || !part->unseen_ns)
		return;
	double change = part->likely - function->last_rate * part->time_ns;

	if (function->scaled_rests++)
		function->variance += change * change / 2;
	function->last_rate = part->likely / part->time_ns;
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
	struct profile_estimate estimate = { .unobserved = fmin(sum->time_ns / counted_ns, 1),
					     .calls_low = floor(known) };

	/* All were counted, but one at a rest's edge may be taken for one on the other side. */
	if (sum->unseen_ns < 1) {
		estimate.calls = round(known);
		estimate.calls_low = floor(fmax(known - (double)function->rests, calls));
		estimate.calls_high = ceil(fmax(calls, counted_hits) + fmax(sum->seen, 0) +
					   (double)function->rests);
		return estimate;
	}
	if (sum->basis < LEAST_BASIS || sum->likely <= 0 ||
	    sum->unknown_ns > MOST_UNKNOWN * sum->unseen_ns)
		return estimate;

	/* A few rests without an estimate, or without an upper bound, are taken to be like the
	 * others. */
	double likely = sum->likely * sum->unseen_ns / (sum->unseen_ns - sum->unknown_ns);
	double error = sqrt(function->variance) / sum->likely, margin = STANDARD_ERRORS * error;

	/* One rest has no spread to tell its error by. */
	if (function->scaled_rests > 1 && error <= MOST_STANDARD_ERROR)
		estimate.calls = round(known + calls_per_hit * likely);
	if (function->scaled_rests < RESTS_FOR_BOUNDS)
		return estimate;
	estimate.calls_low = floor(known + calls_per_hit * fmin(fmax(sum->low, 0), likely) *
						   fmax(1 - margin, 0));
	if (sum->unbounded_ns > MOST_UNKNOWN * sum->unseen_ns)
		return estimate;
	double high = sum->high * sum->unseen_ns / (sum->unseen_ns - sum->unbounded_ns);
	estimate.calls_high = ceil(known + calls_per_hit * fmax(high, likely) * (1 + margin));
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
	if (has_rested)
		pace_warn_of_refusal(&profile->warnings);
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
