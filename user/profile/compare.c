#include "profile/compare.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/events.h"
#include "core/log.h"

/* A machine's speed moves more between two profiles than between the runs of one. */
#define SPEED_DRIFT 0.02
/* A PMU counts an instruction twice when an interrupt or a fault falls on it. */
#define COUNTER_SLIP 0.001
/* Left uncorrected, a probe misses the instructions that it slid past. */
#define RAW_INSTRUCTIONS 8
/* So that the rounding of doubles fails no function that is exactly at the limit. */
#define ROUNDING 1e-12
/* A smaller rise in the calls, or in their total cost, is not pointed out. */
#define NOTABLE_RISE 0.25
#define MAX_NAMED 5

const char *const verdict_names[VERDICT_COUNT] = { "worse", "better", "inconclusive", "added",
						   "removed" };

const char *const obstacle_reasons[OBSTACLE_COUNT] = {
	[OBSTACLE_NO_CALLS] = "no call returned in one of the profiles",
	[OBSTACLE_RAW] = "the probes' cost, which changes with a function's first instruction, was "
			 "left in; measure without --raw",
	[OBSTACLE_ONE_RUN] =
		"one run does not show how much runs differ; join several runs' profiles with cat, "
		"or, unless the library saved them, measure both builds with --repeat 5",
	[OBSTACLE_PIECE] = "one build inlined the beginning, so only some calls were seen there; "
			   "compare the callers",
};

/* What an event's figures depend on, besides the code. */
enum nature {
	NATURE_EXACT, /* nothing */
	NATURE_COUNT, /* the run: faults and switches */
	NATURE_SPEED, /* also the machine's state, and the probes */
};

static enum nature nature_of(const char *event)
{
	static const char *const exact[] = { "instructions", "instructions:u",
					     "branch-instructions", "branch-instructions:u" };
	const struct event_kind *kind = event_kind_find(event);

	for (size_t i = 0; i < ARRAY_SIZE(exact); i++) {
		if (strcmp(event, exact[i]) == 0)
			return NATURE_EXACT;
	}
	return kind && kind->source == EVENT_TASK ? NATURE_COUNT : NATURE_SPEED;
}

/* The library leaves its cost in, but that is the same in every build. */
static bool is_from_library(const struct profile *profile)
{
	return profile->raw && profile_find_measured(profile, "cpu-ns") < 0;
}

struct judge {
	enum nature nature;
	bool has_probes_left_in;
	double risk; /* that one function's interval misses */
};

static enum obstacle find_obstacle(const struct judge *judge, const struct change *change)
{
	const struct cost *old = &change->costs[SIDE_OLD], *new = &change->costs[SIDE_NEW];
	const struct source_function *sides = change->pair->sides;

	if (!old->runs || !new->runs)
		return OBSTACLE_NO_CALLS;
	if (judge->has_probes_left_in && judge->nature == NATURE_SPEED)
		return OBSTACLE_RAW;
	if ((old->runs == 1 || new->runs == 1) && judge->nature != NATURE_EXACT)
		return OBSTACLE_ONE_RUN;
	if (sides[SIDE_OLD].is_piece != sides[SIDE_NEW].is_piece && old->calls != new->calls)
		return OBSTACLE_PIECE;
	return OBSTACLE_NONE;
}

/* The error that more runs would not shrink. */
static double bias_of(const struct judge *judge, const struct evidence *evidence)
{
	if (judge->nature == NATURE_SPEED)
		return hypot(evidence->noise, SPEED_DRIFT * evidence->centre.mean);
	if (judge->nature == NATURE_COUNT)
		return 0;
	return evidence->noise + (judge->has_probes_left_in ? RAW_INSTRUCTIONS : 0) +
	       (evidence->is_constant ? 0 : COUNTER_SLIP * evidence->centre.mean);
}

static double margin_of(const struct judge *judge, const struct evidence *evidence, double reach)
{
	return hypot(reach * evidence->centre.error, bias_of(judge, evidence));
}

static double least_ratio(const struct judge *judge, const struct evidence *top,
			  const struct evidence *bottom, double reach)
{
	/* Incomplete calls are too cheap, which matters as far as one build has more of them. */
	double missed = fmax(bottom->incomplete - top->incomplete, 0);
	double hidden = missed < 1 ? bottom->centre.mean * missed / (1 - missed) : INFINITY;

	return ratio_at_least(top->centre.mean, margin_of(judge, top, reach), bottom->centre.mean,
			      margin_of(judge, bottom, reach) + hidden);
}

static void set_interval(const struct judge *judge, const struct evidence *old,
			 const struct evidence *new, struct change *change)
{
	double reach = centres_reach(&old->centre, &new->centre, judge->risk);
	double least_fall = least_ratio(judge, old, new, reach);

	change->low = least_ratio(judge, new, old, reach) - 1;
	change->high = least_fall > 0 ? 1 / least_fall - 1 : INFINITY;
	if (old->centre.mean + new->centre.mean + bias_of(judge, old) + bias_of(judge, new) == 0)
		change->low = change->high = 0;
	if (change->low > ROUNDING)
		change->verdict = VERDICT_WORSE;
	else if (change->high < -ROUNDING)
		change->verdict = VERDICT_BETTER;
}

static double share_between(double old, double new)
{
	if (old == new)
		return 0;
	return old == 0 && new > 0 ? INFINITY : new / old - 1;
}

static bool share_a_name(const struct pair *a, const struct pair *b)
{
	return strcmp(pair_latest(a)->name, pair_latest(b)->name) == 0;
}

static struct change describe(const struct comparison *comparison, const struct judge *judge,
			      size_t index, const struct evidence evidence[SIDE_COUNT])
{
	const struct pair *pair = &comparison->pairs[index];
	struct change change = {
		.pair = pair,
		.has_namesake =
			(index > 0 && share_a_name(pair, pair - 1)) ||
			(index + 1 < comparison->pair_count && share_a_name(pair, pair + 1)),
		.costs = { evidence[SIDE_OLD].cost, evidence[SIDE_NEW].cost },
		.share = share_between(evidence[SIDE_OLD].cost.per_call,
				       evidence[SIDE_NEW].cost.per_call),
		.low = NAN,
		.high = NAN,
		.verdict = VERDICT_INCONCLUSIVE,
	};

	if (!pair->sides[SIDE_OLD].row_count)
		change.verdict = VERDICT_ADDED;
	else if (!pair->sides[SIDE_NEW].row_count)
		change.verdict = VERDICT_REMOVED;
	else
		change.obstacle = find_obstacle(judge, &change);
	return change;
}

static bool can_be_judged(const struct change *change)
{
	return change->verdict < VERDICT_ADDED && change->obstacle == OBSTACLE_NONE;
}

static double least_total_share(const struct change *change)
{
	const struct cost *old = &change->costs[SIDE_OLD], *new = &change->costs[SIDE_NEW];

	return share_between(old->per_call * old->calls, (new->least_calls) * new->per_call);
}

static void weigh_calls(struct change *change)
{
	const struct cost *old = &change->costs[SIDE_OLD], *new = &change->costs[SIDE_NEW];

	change->total_share = share_between(old->per_call * old->calls, new->per_call *new->calls);
	change->has_more_calls = change->verdict != VERDICT_WORSE &&
				 change->obstacle != OBSTACLE_PIECE &&
				 share_between(old->calls, new->least_calls) >= NOTABLE_RISE &&
				 least_total_share(change) >= NOTABLE_RISE;
}

static void judge_all(struct comparison *comparison)
{
	const struct comparison_request *request = &comparison->request;
	const struct profile *old = request->profiles[SIDE_OLD], *new = request->profiles[SIDE_NEW];
	struct evidence(*evidence)[SIDE_COUNT] =
		alloc_zeroed(comparison->pair_count, sizeof(*evidence));
	int old_event = profile_find_measured(old, comparison->event);
	int new_event = profile_find_measured(new, comparison->event);
	struct judge judge = {
		.nature = nature_of(comparison->event),
		.has_probes_left_in =
			(old->raw || new->raw) && !(is_from_library(old) && is_from_library(new)),
	};

	for (size_t i = 0; i < comparison->pair_count; i++) {
		const struct source_function *sides = comparison->pairs[i].sides;
		struct evidence *both = evidence[comparison->change_count];

		both[SIDE_OLD] = evidence_of(old, &sides[SIDE_OLD], old_event);
		both[SIDE_NEW] = evidence_of(new, &sides[SIDE_NEW], new_event);
		if (both[SIDE_OLD].cost.calls == 0 && both[SIDE_NEW].cost.calls == 0)
			continue;

		struct change change = describe(comparison, &judge, i, both);

		comparison->judged_count += can_be_judged(&change);
		*ARRAY_APPEND(comparison->changes, comparison->change_count) = change;
	}
	/* Bonferroni's rule: else one of every forty unchanged functions would be called worse. */
	judge.risk = (1 - COMPARISON_CONFIDENCE) / fmax((double)comparison->judged_count, 1);
	for (size_t i = 0; i < comparison->change_count; i++) {
		struct change *change = &comparison->changes[i];

		if (can_be_judged(change))
			set_interval(&judge, &evidence[i][SIDE_OLD], &evidence[i][SIDE_NEW],
				     change);
		weigh_calls(change);
		change->fails = request->has_gate && change->low > request->fail_above + ROUNDING;
		comparison->failed_count += change->fails;
		comparison->verdict_counts[change->verdict]++;
		comparison->obstacle_counts[change->obstacle]++;
	}
	free(evidence);
}

static double weight_of(const struct change *change)
{
	return isnan(change->share) ? -1 : fabs(change->share);
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	if (a->fails != b->fails)
		return b->fails - a->fails;
	if (a->verdict != b->verdict)
		return (int)a->verdict - (int)b->verdict;
	if (a->has_more_calls != b->has_more_calls)
		return b->has_more_calls - a->has_more_calls;
	if (weight_of(a) != weight_of(b))
		return weight_of(a) < weight_of(b) ? 1 : -1;
	return (a->pair > b->pair) - (a->pair < b->pair);
}

static const char *functions(size_t count)
{
	return count == 1 ? "function" : "functions";
}

static void warn_of_more_calls(struct comparison *comparison)
{
	size_t count = 0;

	for (size_t i = 0; i < comparison->change_count; i++) {
		const struct change *change = &comparison->changes[i];

		if (change->has_more_calls && count++ < MAX_NAMED)
			notes_add(&comparison->warnings,
				  "%s is called %s%.1f times as often, so its calls together cost "
				  "%.1f times as much; the verdict is for one call, so compare its "
				  "callers too",
				  pair_latest(change->pair)->name,
				  isnan(change->costs[SIDE_NEW].calls) ? "at least " : "",
				  change->costs[SIDE_NEW].least_calls /
					  change->costs[SIDE_OLD].calls,
				  least_total_share(change) + 1);
	}
	if (count > MAX_NAMED)
		notes_add(&comparison->warnings, "more calls also raise the total of %zu other %s",
			  count - MAX_NAMED, functions(count - MAX_NAMED));
}

static void warn_of_unwinding(struct comparison *comparison)
{
	size_t count = 0;

	for (size_t i = 0; i < comparison->change_count && count < MAX_NAMED; i++) {
		const struct change *change = &comparison->changes[i];
		const struct cost *old = &change->costs[SIDE_OLD], *new = &change->costs[SIDE_NEW];
		double rise_ns = new->unwound_ns - old->unwound_ns;

		if (rise_ns > NOTABLE_RISE * (old->returned_ns + old->unwound_ns) &&
		    change->verdict < VERDICT_ADDED)
			count += notes_add(
				&comparison->warnings,
				"the calls of %s that were unwound, as by an exception, took "
				"%.3f ms a run, and %.3f ms before; the verdict is for those that "
				"returned",
				pair_latest(change->pair)->name, new->unwound_ns / 1e6,
				old->unwound_ns / 1e6);
	}
}

static void warn_of_doubts(struct comparison *comparison)
{
	size_t doubtful = 0, unrepeated = 0;

	for (enum obstacle obstacle = OBSTACLE_NONE + 1; obstacle < OBSTACLE_COUNT; obstacle++) {
		size_t count = comparison->obstacle_counts[obstacle];

		if (count)
			notes_add(&comparison->warnings, "%zu %s cannot be judged, because %s",
				  count, functions(count), obstacle_reasons[obstacle]);
	}
	for (size_t i = 0; i < comparison->change_count; i++) {
		const struct change *change = &comparison->changes[i];

		doubtful +=
			!change->fails && change->high > comparison->request.fail_above + ROUNDING;
		unrepeated += can_be_judged(change) && (change->costs[SIDE_OLD].runs == 1 ||
							change->costs[SIDE_NEW].runs == 1);
	}
	if (doubtful && comparison->request.has_gate)
		notes_add(&comparison->warnings,
			  "%zu %s may be above the limit, but not beyond doubt; more runs or a "
			  "quieter machine narrow the intervals",
			  doubtful, functions(doubtful));
	if (unrepeated)
		notes_add(&comparison->warnings,
			  "verdicts from one run hold if the program does the same work each time; "
			  "several runs, joined with cat or from --repeat 5, check that");
}

int comparison_make(const struct comparison_request *request, struct comparison *comparison)
{
	*comparison = (struct comparison){ .request = *request };

	int error = comparable_event(request, &comparison->event);

	if (error)
		return error;
	comparison->pairs = pairs_find(request->profiles, &comparison->pair_count);
	judge_all(comparison);
	if (comparison->change_count)
		qsort(comparison->changes, comparison->change_count, sizeof(*comparison->changes),
		      compare_changes);
	comparable_warn(request, &comparison->warnings);
	warn_of_more_calls(comparison);
	warn_of_unwinding(comparison);
	warn_of_doubts(comparison);
	if (request->has_gate && !comparison->judged_count)
		comparison->gate = GATE_UNDECIDED;
	else if (request->has_gate)
		comparison->gate = comparison->failed_count ? GATE_FAILED : GATE_PASSED;
	return 0;
}

int comparison_refuse_gate(const struct comparison *comparison)
{
	for (enum obstacle obstacle = OBSTACLE_COUNT - 1; obstacle > OBSTACLE_NO_CALLS;
	     obstacle--) {
		if (comparison->obstacle_counts[obstacle])
			return log_error(EINVAL, "the gate can judge no function by %s, because %s",
					 comparison->event, obstacle_reasons[obstacle]);
	}
	return log_error(
		EINVAL,
		"the gate has nothing to compare: no function has returned calls in both %s "
		"and %s; measure both with the same --func",
		comparison->request.names[SIDE_OLD], comparison->request.names[SIDE_NEW]);
}

void comparison_free(struct comparison *comparison)
{
	pairs_free(comparison->pairs, comparison->pair_count);
	free(comparison->changes);
	notes_free(&comparison->warnings);
	*comparison = (struct comparison){ 0 };
}
