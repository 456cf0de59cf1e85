#include "profile/compare_samples.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/shorten.h"

/* With fewer in a profile, a gate that passes would say next to nothing. */
#define LEAST_SAMPLES 100
/* The shares of the two functions by which a warning says what can be found. */
#define SMALL_SHARE 0.05
#define LARGE_SHARE 0.3
/* A smaller part of the whole gets no warning. */
#define NOTABLE_SHARE 0.1
#define NOTABLE_LOSS 0.01
#define MINOR_SHARE 0.01
/* Many smaller functions miss a profile by chance, and none is an added one under its old name. */
#define LEAST_RENAMED_SHARE 0.003

struct docket {
	struct comparison *comparison;
	struct sample_judge *judge;
	struct function_amounts *amounts[SIDE_COUNT]; /* for each pair */
	/* What functions that are gone, or that gave code away, had; and what added ones have. */
	struct amount gone, come;
	struct amount *gone_callees; /* for each pair: they may have been inlined into it */
};

static const struct amount *amount_of(const struct docket *docket, enum side side, size_t pair,
				      enum part part)
{
	return &docket->amounts[side][pair].parts[part];
}

static struct finding find(const struct docket *docket, size_t pair, enum part part)
{
	return sample_judge_compare(docket->judge, amount_of(docket, SIDE_OLD, pair, part),
				    amount_of(docket, SIDE_NEW, pair, part), part);
}

static size_t count_telling(const struct docket *docket)
{
	size_t count = 0;

	for (size_t i = 0; i < docket->comparison->pair_count; i++) {
		bool tells[PART_COUNT];

		for (enum part part = 0; part < PART_COUNT; part++)
			tells[part] = sample_judge_could_tell(docket->judge,
							      amount_of(docket, SIDE_OLD, i, part),
							      amount_of(docket, SIDE_NEW, i, part));
		/* With next to no callees, its two findings are the same one. */
		count += tells[PART_SELF] +
			 (tells[PART_TOTAL] && (tells[PART_CALLEES] || !tells[PART_SELF]));
	}
	return count;
}

static double largest(const struct finding *finding)
{
	return fmax(finding->figures[SIDE_OLD], finding->figures[SIDE_NEW]);
}

/* The part with the gravest finding; of equals, the function's own, which says more of the cause.
 */
static enum part choose_part(const struct comparison_request *request, const struct change *change)
{
	const struct finding *self = &change->self, *total = &change->total;

	if (finding_is_above_limit(self, request) != finding_is_above_limit(total, request))
		return finding_is_above_limit(self, request) ? PART_SELF : PART_TOTAL;
	if (self->verdict != total->verdict)
		return self->verdict < total->verdict ? PART_SELF : PART_TOTAL;
	if (self->verdict == VERDICT_INCONCLUSIVE && largest(self) < NOTABLE_SHARE * largest(total))
		return PART_TOTAL;
	return PART_SELF;
}

/* Inlining moves time between a function and its callees, at no cost. */
static bool has_only_moved(const struct docket *docket, size_t pair, const struct change *change)
{
	enum verdict self = change->self.verdict,
		     callees = find(docket, pair, PART_CALLEES).verdict;

	return self != VERDICT_INCONCLUSIVE && callees != VERDICT_INCONCLUSIVE && self != callees;
}

/* Such frames stand where the callers are unknown, and so call nothing. */
static bool is_no_caller(const struct pair *pair)
{
	const char *name = pair_latest(pair)->name;

	return strcmp(name, TRUNCATED_NAME) == 0 || strcmp(name, "[no room]") == 0;
}

static bool is_below(const struct docket *docket, size_t pair, enum part part, double share)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if (amount_of(docket, side, pair, part)->portions[PORTION_ALL] >
		    share * docket->judge->sets[side].active)
			return false;
	}
	return true;
}

/* The new profile lacks it, and it was large enough to matter. */
static bool has_gone(const struct docket *docket, size_t pair)
{
	return !docket->comparison->pairs[pair].sides[SIDE_NEW].row_count &&
	       !is_below(docket, pair, PART_SELF, LEAST_RENAMED_SHARE);
}

static void note_coming_and_going(struct docket *docket, size_t pair, bool has_moved,
				  const struct change *change)
{
	const struct sample_judge *judge = docket->judge;
	const struct amount *old = amount_of(docket, SIDE_OLD, pair, PART_SELF);
	const struct amount *new = amount_of(docket, SIDE_NEW, pair, PART_SELF);

	if (change->verdict == VERDICT_ADDED)
		amount_add(&docket->come, new, 1);
	else if (has_gone(docket, pair))
		amount_add(&docket->gone, old, 1);
	else if (has_moved && change->self.verdict == VERDICT_BETTER)
		amount_add(&docket->gone, old,
			   -change->self.share *
				   (judge->compares_shares ? fmax(judge->baseline, 1) : 1));
}

static void weigh_gone_callees(struct docket *docket)
{
	const struct comparison *comparison = docket->comparison;
	bool *is_gone = alloc_zeroed(comparison->pair_count, sizeof(*is_gone));

	for (size_t i = 0; i < comparison->pair_count; i++)
		is_gone[i] = has_gone(docket, i);
	docket->gone_callees = samples_weigh_gone_callees(
		comparison->request.profiles[SIDE_OLD], comparison->basis.event,
		comparison->frames.pair_of[SIDE_OLD], comparison->pair_count, is_gone);
	free(is_gone);
}

/* Judges a rise again, with the callees that are gone as the function's own. Returns whether they
 * explain it. */
static bool has_taken_over(const struct docket *docket, size_t pair, struct change *change)
{
	struct amount old = *amount_of(docket, SIDE_OLD, pair, PART_SELF);

	amount_add(&old, &docket->gone_callees[pair], 1);

	struct finding self = sample_judge_compare(
		docket->judge, &old, amount_of(docket, SIDE_NEW, pair, PART_SELF), PART_SELF);

	if (self.verdict != VERDICT_WORSE)
		return true;
	change->self = self;
	notes_add(&docket->comparison->warnings,
		  "the old figure of %s includes its callees that are gone, which may have been "
		  "inlined into it",
		  brief_name(pair_latest(change->pair)->name).text);
	return false;
}

static void judge_pair(struct docket *docket, size_t index)
{
	struct comparison *comparison = docket->comparison;
	const struct pair *pair = &comparison->pairs[index];
	struct change change = {
		.pair = pair,
		.has_namesake = pair_has_namesake(comparison->pairs, comparison->pair_count, pair),
		.self = find(docket, index, PART_SELF),
		.total = find(docket, index, is_no_caller(pair) ? PART_SELF : PART_TOTAL),
	};
	bool has_moved = change.self.verdict == VERDICT_WORSE &&
					 docket->gone_callees[index].portions[PORTION_ALL] > 0
				 ? has_taken_over(docket, index, &change)
				 : has_only_moved(docket, index, &change);

	change.is_with_callees =
		has_moved || choose_part(&comparison->request, &change) == PART_TOTAL;
	change.finding = change.is_with_callees ? change.total : change.self;
	change.verdict = change.finding.verdict;
	if (change.verdict == VERDICT_WORSE && !pair->sides[SIDE_OLD].row_count)
		change.verdict = VERDICT_ADDED;
	else if (change.verdict == VERDICT_BETTER && !pair->sides[SIDE_NEW].row_count)
		change.verdict = VERDICT_REMOVED;
	else
		change.fails = finding_is_above_limit(&change.finding, &comparison->request);
	change.is_minor = change.verdict == VERDICT_INCONCLUSIVE &&
			  is_below(docket, index, change.is_with_callees ? PART_TOTAL : PART_SELF,
				   MINOR_SHARE);
	if (isnan(change.finding.low))
		change.obstacle = OBSTACLE_FEW_SAMPLES;
	note_coming_and_going(docket, index, has_moved, &change);
	comparison->changes[comparison->change_count++] = change;
}

/* A function without samples may only have been cheap, but it may also have had another name. */
static void judge_added(const struct docket *docket)
{
	struct comparison *comparison = docket->comparison;
	struct finding together =
		sample_judge_compare(docket->judge, &docket->gone, &docket->come, PART_SELF);

	for (size_t i = 0; i < comparison->change_count; i++) {
		struct change *change = &comparison->changes[i];

		if (change->verdict == VERDICT_ADDED)
			change->fails = finding_is_above_limit(&together, &comparison->request);
	}
}

static double weight_of(const struct change *change)
{
	const double *figures = change->finding.figures;

	return change->verdict == VERDICT_INCONCLUSIVE
		       ? largest(&change->finding)
		       : fabs(figures[SIDE_NEW] - figures[SIDE_OLD]);
}

static bool is_whole(const struct change *change)
{
	return strcmp(pair_latest(change->pair)->name, WHOLE_PROGRAM) == 0;
}

/* A cause comes before the callers that it shows in, and what is unchanged comes last. */
static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	bool is_a_unchanged = a->verdict == VERDICT_INCONCLUSIVE;

	if (a->fails != b->fails)
		return b->fails - a->fails;
	if (is_a_unchanged != (b->verdict == VERDICT_INCONCLUSIVE))
		return is_a_unchanged ? 1 : -1;
	if (a->verdict != b->verdict)
		return (int)a->verdict - (int)b->verdict;
	if (a->is_minor != b->is_minor)
		return a->is_minor - b->is_minor;
	if (is_whole(a) != is_whole(b))
		return is_whole(b) - is_whole(a);
	if (a->is_with_callees != b->is_with_callees)
		return a->is_with_callees - b->is_with_callees;
	if (weight_of(a) != weight_of(b))
		return weight_of(a) < weight_of(b) ? 1 : -1;
	return (a->pair > b->pair) - (a->pair < b->pair);
}

static bool has_few_samples(const struct sample_judge *judge)
{
	size_t short_sides = 0;

	for (enum side side = 0; side < SIDE_COUNT; side++)
		short_sides += sample_set_whole(&judge->sets[side]) <
			       LEAST_SAMPLES * judge->sets[side].quantum;
	return short_sides >= (judge->compares_shares ? 1 : SIDE_COUNT);
}

/* Shares say nothing where the profiles have next to no function in common. */
static bool has_other_functions(const struct docket *docket)
{
	const struct sample_judge *judge = docket->judge;

	return judge->compares_shares &&
	       docket->gone.portions[PORTION_ALL] >
		       (1 - NOTABLE_SHARE) * sample_set_whole(&judge->sets[SIDE_OLD]) &&
	       docket->come.portions[PORTION_ALL] >
		       (1 - NOTABLE_SHARE) * sample_set_whole(&judge->sets[SIDE_NEW]);
}

static void warn_of_resolution(struct comparison *comparison)
{
	const struct sample_judge *judge = &comparison->samples;
	double small = sample_judge_resolution(judge, SMALL_SHARE);
	double large = sample_judge_resolution(judge, LARGE_SHARE);

	if (has_few_samples(judge) || isinf(small) || isinf(large))
		notes_add(&comparison->warnings, "only a very large change can show, because %s",
			  obstacle_reasons[OBSTACLE_FEW_SAMPLES]);
	else if (small > 1 ||
		 (comparison->request.has_gate && large > comparison->request.fail_above))
		notes_add(
			&comparison->warnings,
			"these samples show no rise under %.0f%% in a function that has %.0f%% of "
			"them, or under %.0f%% in one that has %.0f%%; longer runs, a higher -F "
			"and "
			"several runs, joined with cat, show smaller ones",
			100 * small, 100 * SMALL_SHARE, 100 * large, 100 * LARGE_SHARE);
}

static void warn_of_set(struct comparison *comparison, enum side side)
{
	const struct sample_set *set = &comparison->samples.sets[side];
	const struct sample_set *other = &comparison->samples.sets[!side];
	const char *name = comparison->request.names[side];
	double whole = sample_set_whole(set),
	       erratic = set->whole.portions[PORTION_ERRATIC] / whole;
	double other_erratic = other->whole.portions[PORTION_ERRATIC] / sample_set_whole(other);

	if (set->lost > NOTABLE_LOSS * whole)
		notes_add(&comparison->warnings,
			  "%s lost %.0f%% of its samples, which may all have been one function's; "
			  "a lower -F narrows the intervals",
			  name, 100 * set->lost / (whole + set->lost));
	if (set->truncated - other->truncated > NOTABLE_LOSS)
		notes_add(&comparison->warnings,
			  "%s has more truncated stacks, %.0f%% of all, which widens the intervals "
			  "of figures with callees",
			  name, 100 * set->truncated);
	if (set->queued > NOTABLE_SHARE * whole)
		notes_add(&comparison->warnings,
			  "the threads in %s also waited %.3f s for a CPU; that depends on the "
			  "machine's load, and is left out",
			  name, set->queued / 1e9);
	if (set->runs == 1 && erratic - other_erratic > NOTABLE_SHARE)
		notes_add(
			&comparison->warnings,
			"page faults and interrupts took %.0f%% in %s and %.0f%% in the other; "
			"equal runs differ as much in these, so judge them by several runs, joined "
			"with cat",
			100 * erratic, name, 100 * other_erratic);
}

/* Shares stay as they were when everything is slower, or the one function that has them all. */
static void warn_of_whole(struct comparison *comparison)
{
	const struct sample_set *sets = comparison->samples.sets;
	struct sample_judge of_times = comparison->samples;

	if (!of_times.compares_shares || comparison->basis.has_unlike_rates)
		return;
	of_times.compares_shares = false;

	struct finding whole = sample_judge_compare(&of_times, &sets[SIDE_OLD].whole,
						    &sets[SIDE_NEW].whole, PART_SELF);

	if (whole.verdict != VERDICT_INCONCLUSIVE && isfinite(whole.share))
		notes_add(
			&comparison->warnings,
			"the whole program has %.2f times the %s per %s that it had, which shares "
			"do not show; --total compares that",
			whole.share + 1, comparison->basis.event, basis_period(&comparison->basis));
}

static void warn_of_nameless(struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->change_count; i++) {
		const struct change *change = &comparison->changes[i];

		if (change->verdict >= VERDICT_ADDED &&
		    strstr(pair_latest(change->pair)->name, "+0x"))
			notes_add(&comparison->warnings,
				  "a function without a name is matched only at the same address; "
				  "sample both builds with their symbols, or with --symbols");
	}
}

static void weigh(struct docket *docket)
{
	struct comparison *comparison = docket->comparison;
	const struct comparison_request *request = &comparison->request;
	struct sample_judge *judge = docket->judge;

	judge->compares_shares = comparison->basis.measure == MEASURE_SHARE;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		docket->amounts[side] =
			samples_weigh(request->profiles[side], comparison->basis.event,
				      comparison->frames.pair_of[side], comparison->pair_count,
				      &judge->sets[side]);
		docket->amounts[side][comparison->pair_count - 1].parts[PART_TOTAL] =
			judge->sets[side].whole;
		judge->scales[side] = comparison->basis.scales[side];
	}
	/* A profile without a sample does not tell what one would have stood for. */
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if (judge->sets[side].quantum <= 0)
			judge->sets[side].quantum = fmax(judge->sets[!side].quantum, 1);
	}
	sample_judge_find_baseline(judge, docket->amounts, comparison->pair_count,
				   comparison->basis.does_same_work);
	sample_judge_share_risk(judge, count_telling(docket));
}

void compare_samples(struct comparison *comparison)
{
	struct docket docket = { .comparison = comparison, .judge = &comparison->samples };

	comparison->confidence = SAMPLE_CONFIDENCE;
	comparison->pairs = frame_pairs_find(comparison->request.profiles, &comparison->frames,
					     &comparison->pair_count);
	comparison->changes = alloc_zeroed(comparison->pair_count, sizeof(*comparison->changes));
	weigh(&docket);
	weigh_gone_callees(&docket);
	/* The whole program, which comes last, has no share to compare. */
	for (size_t i = 0; i < comparison->pair_count - docket.judge->compares_shares; i++) {
		if (amount_of(&docket, SIDE_OLD, i, PART_TOTAL)->portions[PORTION_ALL] > 0 ||
		    amount_of(&docket, SIDE_NEW, i, PART_TOTAL)->portions[PORTION_ALL] > 0)
			judge_pair(&docket, i);
	}
	judge_added(&docket);
	qsort(comparison->changes, comparison->change_count, sizeof(*comparison->changes),
	      compare_changes);
	comparison->has_other_functions = has_other_functions(&docket);
	if (comparison->changes->fails ||
	    !(has_few_samples(docket.judge) || comparison->has_other_functions))
		comparison->judged_count = comparison->change_count;
	warn_of_resolution(comparison);
	warn_of_whole(comparison);
	warn_of_nameless(comparison);
	free(docket.gone_callees);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		warn_of_set(comparison, side);
		free(docket.amounts[side]);
	}
}
