#include "profile/compare.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/events.h"
#include "core/log.h"
#include "profile/compare_samples.h"

#define CALL_CONFIDENCE 0.95
/* A machine's speed moves more between two profiles than between the runs of one. */
#define SPEED_DRIFT 0.02
/* A PMU counts an instruction twice when an interrupt or a fault falls on it. */
#define COUNTER_SLIP 0.001
/* Left uncorrected, a probe misses the instructions that it slid past. */
#define RAW_INSTRUCTIONS 8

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

struct judge {
	enum nature nature;
	bool has_probes_left_in;
	const struct comparison_request *request;
	bool has_library; /* saved a profile, and has no --repeat */
	const struct basis *basis;
	int events[SIDE_COUNT];
};

static enum obstacle find_obstacle(const struct judge *judge, const struct pair *pair,
				   const struct evidence *old, const struct evidence *new)
{
	const struct source_function *sides = pair->sides;

	if (!comparable_conditions(pair))
		return OBSTACLE_CONDITIONS;
	if (sides->keys && strcmp(sides->name, KEY_OTHER) == 0)
		return OBSTACLE_OTHER_KEYS;
	if (!old->runs || !new->runs)
		return OBSTACLE_NO_CALLS;
	if (judge->has_probes_left_in && judge->nature == NATURE_SPEED)
		return OBSTACLE_RAW;
	if ((old->runs == 1 || new->runs == 1) && judge->nature != NATURE_EXACT)
		return judge->has_library ? OBSTACLE_ONE_LIBRARY_RUN : OBSTACLE_ONE_RUN;
	if (sides[SIDE_OLD].is_piece != sides[SIDE_NEW].is_piece &&
	    old->cost.calls != new->cost.calls)
		return OBSTACLE_PIECE;
	if (isinf(old->doubt + new->doubt))
		return OBSTACLE_UNSEEN_CALLS;
	return OBSTACLE_NONE;
}

/* The error that more runs would not shrink. */
static double bias_of(const struct judge *judge, const struct evidence *evidence)
{
	if (judge->nature == NATURE_SPEED)
		return hypot(evidence->noise, SPEED_DRIFT * evidence->centre.mean);
	if (judge->nature == NATURE_COUNT)
		return 0;
	return evidence->noise +
	       (judge->has_probes_left_in ? RAW_INSTRUCTIONS * evidence->calls : 0) +
	       (evidence->is_constant ? 0 : COUNTER_SLIP * evidence->centre.mean);
}

static double margin_of(const struct judge *judge, const struct evidence *evidence, double reach)
{
	return hypot(reach * evidence->centre.error, bias_of(judge, evidence)) + evidence->doubt;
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
			 const struct evidence *new, double risk, struct finding *finding)
{
	double reach = centres_reach(&old->centre, &new->centre, risk);
	double least_fall = least_ratio(judge, old, new, reach);

	finding->low = least_ratio(judge, new, old, reach) - 1;
	finding->high = least_fall > 0 ? 1 / least_fall - 1 : INFINITY;
	if (old->centre.mean + new->centre.mean + bias_of(judge, old) + bias_of(judge, new) == 0)
		finding->low = finding->high = 0;
	finding->verdict = verdict_of(finding->low, finding->high);
}

static struct change describe(const struct judge *judge, const struct pair *pair,
			      const struct evidence evidence[SIDE_COUNT])
{
	struct change change = {
		.pair = pair,
		.costs = { evidence[SIDE_OLD].cost, evidence[SIDE_NEW].cost },
		.finding = { .low = NAN, .high = NAN, .verdict = VERDICT_INCONCLUSIVE },
		.verdict = VERDICT_INCONCLUSIVE,
	};
	double *figures = change.finding.figures;

	for (enum side side = 0; side < SIDE_COUNT; side++)
		figures[side] = evidence[side].runs && !isinf(evidence[side].doubt)
					? evidence[side].centre.mean
					: NAN;
	change.finding.share = share_between(figures[SIDE_OLD], figures[SIDE_NEW]);
	if (!pair->sides[SIDE_OLD].row_count)
		change.verdict = VERDICT_ADDED;
	else if (!pair->sides[SIDE_NEW].row_count)
		change.verdict = VERDICT_REMOVED;
	else
		change.obstacle =
			find_obstacle(judge, pair, &evidence[SIDE_OLD], &evidence[SIDE_NEW]);
	return change;
}

static void weigh_calls(const struct judge *judge, struct change *change)
{
	const struct cost *old = &change->costs[SIDE_OLD], *new = &change->costs[SIDE_NEW];

	change->total_share = share_between(old->per_call * old->calls, new->per_call *new->calls);
	change->has_more_calls =
		judge->basis->measure == MEASURE_CALL && change->verdict != VERDICT_WORSE &&
		change->obstacle != OBSTACLE_PIECE && change->obstacle != OBSTACLE_CONDITIONS &&
		share_between(old->calls, new->least_calls) >= NOTABLE_RISE &&
		change_least_total_share(change) >= NOTABLE_RISE;
}

/* Functions, or the keys of one, between gathering their evidence and judging them. */
struct docket {
	struct change *changes;
	struct evidence (*evidence)[SIDE_COUNT];
	size_t count, judged_count;
};

static struct evidence weigh(const struct judge *judge, enum side side,
			     const struct source_function *function, const struct evidence *whole)
{
	const struct profile *profile = judge->request->profiles[side];
	struct evidence evidence = evidence_of(profile, function, judge->events[side], whole);

	if (judge->basis->measure == MEASURE_TOTAL)
		evidence_add_up(function, judge->events[side],
				judge->basis->scales[side] * fmax(profile->run_count, 1),
				&evidence);
	return evidence;
}

/* `whole` is the evidence of the keys' function, or NULL. What was never called is left out. */
static struct docket gather(const struct judge *judge, const struct pair *pairs, size_t count,
			    const struct evidence *whole)
{
	struct docket docket = { .changes = alloc_zeroed(count, sizeof(*docket.changes)),
				 .evidence = alloc_zeroed(count, sizeof(*docket.evidence)) };

	for (const struct pair *pair = pairs; pair < pairs + count; pair++) {
		struct evidence *both = docket.evidence[docket.count];

		for (enum side side = 0; side < SIDE_COUNT; side++)
			both[side] =
				weigh(judge, side, &pair->sides[side], whole ? &whole[side] : NULL);
		if (both[SIDE_OLD].cost.calls == 0 && both[SIDE_NEW].cost.calls == 0)
			continue;

		struct change *change = &docket.changes[docket.count++];

		*change = describe(judge, pair, both);
		change->has_namesake = pair_has_namesake(pairs, count, pair);
		docket.judged_count += change_can_be_judged(change);
	}
	return docket;
}

/* `risk` is that its interval misses. */
static void judge_one(const struct judge *judge, const struct docket *docket, size_t index,
		      double risk)
{
	const struct evidence *both = docket->evidence[index];
	struct change *change = &docket->changes[index];

	if (change_can_be_judged(change)) {
		set_interval(judge, &both[SIDE_OLD], &both[SIDE_NEW], risk, &change->finding);
		change->verdict = change->finding.verdict;
	}
	weigh_calls(judge, change);
	change->fails = finding_is_above_limit(&change->finding, judge->request);
}

static double total_of(const struct change *change)
{
	const struct cost *old = &change->costs[SIDE_OLD], *new = &change->costs[SIDE_NEW];

	return fmax(fmax(old->per_call * old->least_calls, new->per_call *new->least_calls), 0);
}

static int compare_keys(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	if (a->fails != b->fails)
		return b->fails - a->fails;
	if (a->verdict != b->verdict)
		return (int)a->verdict - (int)b->verdict;
	if (total_of(a) != total_of(b))
		return total_of(a) < total_of(b) ? 1 : -1;
	return strcmp(pair_latest(a->pair)->name, pair_latest(b->pair)->name);
}

/* Returns whether any was judged. Together they take `risk`. */
static bool judge_keys(const struct judge *judge, const struct evidence *whole, double risk,
		       struct change *function)
{
	if (function->verdict >= VERDICT_ADDED || function->obstacle == OBSTACLE_CONDITIONS ||
	    !comparable_keys(function->pair))
		return false;
	function->key_pairs = pairs_of_keys(function->pair, &function->key_pair_count);
	if (!function->key_pair_count)
		return false;

	struct docket keys = gather(judge, function->key_pairs, function->key_pair_count, whole);

	for (size_t i = 0; i < keys.count; i++) {
		if (function->obstacle && change_can_be_judged(&keys.changes[i]))
			keys.changes[i].obstacle = function->obstacle;
		judge_one(judge, &keys, i, risk / fmax((double)keys.judged_count, 1));
	}
	qsort(keys.changes, keys.count, sizeof(*keys.changes), compare_keys);
	function->keys = keys.changes;
	function->key_count = keys.count;
	free(keys.evidence);
	return keys.judged_count;
}

static void count_verdicts(struct comparison *comparison, const struct change *change)
{
	comparison->failed_count += change->fails;
	comparison->verdict_counts[change->verdict]++;
	comparison->obstacle_counts[change->obstacle]++;
	for (size_t i = 0; i < change->key_count; i++) {
		comparison->failed_key_count += change->keys[i].fails;
		comparison->key_verdict_counts[change->keys[i].verdict]++;
	}
}

static void judge_all(struct comparison *comparison)
{
	const struct comparison_request *request = &comparison->request;
	const struct profile *old = request->profiles[SIDE_OLD], *new = request->profiles[SIDE_NEW];
	const struct judge judge = {
		.nature = nature_of(comparison->basis.event),
		.has_library = comparable_is_from_library(old) || comparable_is_from_library(new),
		.has_probes_left_in = (old->raw || new->raw) && !(comparable_is_from_library(old) &&
								  comparable_is_from_library(new)),
		.request = request,
		.basis = &comparison->basis,
		.events = { profile_find_measured(old, comparison->basis.event),
			    profile_find_measured(new, comparison->basis.event) },
	};
	struct docket all = gather(&judge, comparison->pairs, comparison->pair_count, NULL);
	/* Bonferroni's rule: else one of every forty unchanged functions would be called worse. */
	double risk = (1 - CALL_CONFIDENCE) / fmax((double)all.judged_count, 1);

	for (size_t i = 0; i < all.count; i++) {
		/* Keys take half of their function's risk, so that many of them blunt no other
		 * verdict. */
		bool has_keys = judge_keys(&judge, all.evidence[i], risk / 2, &all.changes[i]);

		judge_one(&judge, &all, i, has_keys ? risk / 2 : risk);
	}
	comparison->changes = all.changes;
	comparison->change_count = all.count;
	comparison->judged_count = all.judged_count;
	free(all.evidence);
}

static double weight_of(const struct change *change)
{
	return isnan(change->finding.share) ? -1 : fabs(change->finding.share);
}

static bool has_failure(const struct change *change)
{
	return change->fails || (change->key_count && change->keys->fails);
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	if (has_failure(a) != has_failure(b))
		return has_failure(b) - has_failure(a);
	if (a->verdict != b->verdict)
		return (int)a->verdict - (int)b->verdict;
	if (a->has_more_calls != b->has_more_calls)
		return b->has_more_calls - a->has_more_calls;
	if (weight_of(a) != weight_of(b))
		return weight_of(a) < weight_of(b) ? 1 : -1;
	return (a->pair > b->pair) - (a->pair < b->pair);
}

static void compare_calls(struct comparison *comparison)
{
	comparison->confidence = CALL_CONFIDENCE;
	comparison->pairs = pairs_find(comparison->request.profiles, &comparison->pair_count);
	judge_all(comparison);
	qsort(comparison->changes, comparison->change_count, sizeof(*comparison->changes),
	      compare_changes);
	changes_warn(comparison->changes, comparison->change_count, &comparison->request,
		     &comparison->warnings);
}

int comparison_make(const struct comparison_request *request, struct comparison *comparison)
{
	*comparison = (struct comparison){ .request = *request };

	int error = comparable_basis(request, &comparison->basis);

	if (error)
		return error;
	comparable_warn(request, &comparison->basis, &comparison->warnings);
	if (comparison->basis.is_sampled)
		compare_samples(comparison);
	else
		compare_calls(comparison);
	for (size_t i = 0; i < comparison->change_count; i++)
		count_verdicts(comparison, &comparison->changes[i]);
	if (request->has_gate && !comparison->judged_count)
		comparison->gate = GATE_UNDECIDED;
	else if (request->has_gate)
		comparison->gate = comparison->failed_count || comparison->failed_key_count
					   ? GATE_FAILED
					   : GATE_PASSED;
	return 0;
}

char *comparison_why_undecided(const struct comparison *comparison)
{
	if (comparison->gate != GATE_UNDECIDED)
		return NULL;
	if (comparison->has_other_functions)
		return alloc_string("the gate cannot compare shares, because the profiles "
				    "have next to no function in common; sample both builds "
				    "with their symbols, or use --total");
	if (comparison->basis.is_sampled)
		return alloc_printf("the gate can judge no function by %s, because %s",
				    comparison->basis.event,
				    obstacle_reasons[OBSTACLE_FEW_SAMPLES]);
	for (enum obstacle obstacle = OBSTACLE_COUNT - 1; obstacle > OBSTACLE_NO_CALLS;
	     obstacle--) {
		if (comparison->obstacle_counts[obstacle])
			return alloc_printf("the gate can judge no function by %s, because %s",
					    comparison->basis.event, obstacle_reasons[obstacle]);
	}
	return alloc_printf(
		"the gate has nothing to compare: no function has returned calls in both %s "
		"and %s; measure both with the same --func",
		comparison->request.names[SIDE_OLD], comparison->request.names[SIDE_NEW]);
}

void comparison_free(struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->change_count; i++) {
		pairs_free(comparison->changes[i].key_pairs, comparison->changes[i].key_pair_count);
		free(comparison->changes[i].keys);
	}
	pairs_free(comparison->pairs, comparison->pair_count);
	frame_pairs_free(&comparison->frames);
	free(comparison->changes);
	notes_free(&comparison->warnings);
	*comparison = (struct comparison){ 0 };
}
