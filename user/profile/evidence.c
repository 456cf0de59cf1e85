#include "profile/evidence.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/stats.h"

/* One row's figures in one run. */
struct share {
	uint32_t run;
	size_t row;
	struct run_stats stats;
};

static int compare_runs(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	return (a->run > b->run) - (a->run < b->run);
}

static const struct tally *tally_of(const struct source_function *function, size_t row)
{
	return function->keys ? &function->keys[row]->tally : &function->rows[row]->tally;
}

static struct share *gather_shares(const struct source_function *function, int event, size_t *count)
{
	struct share *shares = NULL;

	*count = 0;
	for (size_t i = 0; i < function->row_count; i++) {
		const struct profile_key *key = function->keys ? function->keys[i] : NULL;
		const struct profile_run *runs = key ? key->runs : function->rows[i]->runs;
		size_t run_count = key ? key->run_count : function->rows[i]->run_count;

		for (size_t j = 0; j < run_count; j++)
			*ARRAY_APPEND(shares, *count) =
				(struct share){ runs[j].index, i, runs[j].counters[event] };
		if (!run_count)
			*ARRAY_APPEND(shares, *count) = (struct share){
				0, i, run_stats_of(tally_stats(tally_of(function, i), event))
			};
	}
	if (shares)
		qsort(shares, *count, sizeof(*shares), compare_runs);
	return shares;
}

/* Returns the number of runs in which the function was probed. */
static size_t weigh_runs(const struct source_function *function, int event,
			 struct evidence *evidence)
{
	size_t count, probed = 0, measured = 0;
	struct share *shares = gather_shares(function, event, &count);
	double *means = alloc_zeroed(count, sizeof(*means));
	double *noises = alloc_zeroed(count, sizeof(*noises));

	for (size_t first = 0, end = 0; first < count; first = end, probed++) {
		double samples = 0, sum = 0, noise = 0;

		for (; end < count && shares[end].run == shares[first].run; end++) {
			const struct run_stats *stats = &shares[end].stats;

			samples += (double)stats->samples;
			sum += (double)stats->sum;
			noise += fmin(stats->noise, 0x1p64) * (double)stats->samples;
		}
		if (samples > 0) {
			means[measured] = sum / samples;
			noises[measured++] = noise / samples;
		}
	}
	if (measured) {
		evidence->centre = centre_of(means, measured);
		evidence->noise = centre_of(noises, measured).mean;
		evidence->cost.per_call = evidence->centre.mean;
		evidence->runs = evidence->cost.runs = measured;
	}
	free(shares);
	free(means);
	free(noises);
	return probed;
}

/* A key has the share of the estimate that it has of the calls that were seen. */
static double calls_of(const struct profile_function *row, const struct tally *tally)
{
	double share = tally == &row->tally ? 1 : (double)tally->calls / (double)row->tally.calls;

	if (row->estimate.unobserved <= 0)
		return (double)tally->calls;
	return row->estimate.calls > 0 ? share * row->estimate.calls : NAN;
}

struct evidence evidence_of(const struct profile *profile, const struct source_function *function,
			    int event, const struct evidence *whole)
{
	struct evidence evidence = { .cost = { .per_call = NAN, .calls = NAN }, .calls = 1 };
	struct cost *cost = &evidence.cost;
	double calls = 0, returned = 0, incomplete = 0;
	uint64_t min = UINT64_MAX, max = 0;

	if (!function->row_count)
		return evidence;

	size_t runs = weigh_runs(function, event, &evidence);

	evidence.recorded_runs = whole ? whole->recorded_runs : runs;
	for (size_t i = 0; i < function->row_count; i++) {
		const struct profile_function *row = function->rows[i];
		const struct tally *tally = tally_of(function, i);
		const struct stats *stats = tally_stats(tally, event);
		const struct stats *wall =
			tally_stats(tally, profile_find_measured(profile, "wall-ns"));

		calls += calls_of(row, tally);
		cost->least_calls += fmax(calls_of(row, tally), (double)tally->calls);
		cost->returned_ns += wall ? (double)wall->total : 0;
		cost->unwound_ns += tally->unwound && !tally->unwound_timed
					    ? NAN
					    : (double)tally->unwound_wall_ns;
		returned += (double)tally->returned;
		incomplete += (double)tally->incomplete;
		cost->is_estimate |= row->estimate.unobserved > 0;
		cost->is_lower_bound |= row->tally.missing_probes > 0;
		if (!row->run_count)
			runs = MAX(runs, profile->run_count);
		if (stats) {
			min = MIN(min, stats->min);
			max = MAX(max, stats->max);
		}
	}
	evidence.probed_runs = runs = whole ? whole->probed_runs : runs;
	cost->calls = calls / (double)runs;
	cost->least_calls /= (double)runs;
	cost->returned_ns /= (double)runs;
	cost->unwound_ns /= (double)runs;
	evidence.incomplete = returned > 0 ? fmin(incomplete / returned, 1) : 0;
	evidence.is_constant = min == max;
	return evidence;
}

/* From a run's sum to its total: a recursion counts once, and calls that were not seen count too.
 */
static double total_per_sum(const struct source_function *function, size_t row, int event)
{
	const struct tally *tally = tally_of(function, row);
	const struct stats *stats = tally_stats(tally, event);

	if (!stats || !stats->sum || !tally->calls)
		return 0;
	return (double)stats->total / (double)stats->sum *
	       fmax(calls_of(function->rows[row], tally) / (double)tally->calls, 1);
}

/* As a part of the calls. */
static double doubt_of_calls(const struct profile_function *row)
{
	const struct profile_estimate *estimate = &row->estimate;

	if (row->tally.missing_probes)
		return INFINITY;
	if (estimate->unobserved <= 0)
		return 0;
	if (estimate->calls <= 0 || estimate->calls_high <= 0)
		return INFINITY;
	return fmax(estimate->calls_high / estimate->calls - 1,
		    1 - estimate->calls_low / estimate->calls);
}

void evidence_add_up(const struct source_function *function, int event, double scale,
		     struct evidence *evidence)
{
	if (!function->row_count)
		return;

	size_t count;
	struct share *shares = gather_shares(function, event, &count);
	/* A run in which a key did not come up has a total of zero. */
	double *totals = alloc_zeroed(MAX(count, evidence->recorded_runs), sizeof(*totals));
	double calls = 0, measured = 0, doubt = 0;

	for (size_t i = 0, run = 0; i < count; i++) {
		run += i && shares[i].run != shares[i - 1].run;
		totals[run] += (double)shares[i].stats.sum *
			       total_per_sum(function, shares[i].row, event) * scale *
			       (double)evidence->recorded_runs / (double)evidence->probed_runs;
		measured += (double)shares[i].stats.samples;
	}
	for (size_t i = 0; i < function->row_count; i++) {
		calls += (double)tally_of(function, i)->calls;
		doubt = fmax(doubt, doubt_of_calls(function->rows[i]));
	}
	evidence->centre = centre_of(totals, evidence->recorded_runs);
	evidence->runs = measured > 0 || calls == 0 ? evidence->recorded_runs : 0;
	evidence->calls = evidence->cost.least_calls * scale;
	evidence->noise *= evidence->calls;
	evidence->doubt = isinf(doubt) ? doubt : doubt * evidence->centre.mean;
	if (calls > measured)
		evidence->incomplete = fmin(evidence->incomplete + 1 - measured / calls, 1);
	free(totals);
	free(shares);
}
