#include "profile/change.h"
#include "core/shorten.h"

#include <math.h>

#define MAX_NAMED 5

const char *const verdict_names[VERDICT_COUNT] = { "worse", "better", "inconclusive", "added",
						   "removed" };

const char *const obstacle_reasons[OBSTACLE_COUNT] = {
	[OBSTACLE_NO_CALLS] = "no call returned in one of the profiles",
	[OBSTACLE_RAW] = "the probes' cost, which changes with a function's first instruction, was "
			 "left in; measure without --raw",
	[OBSTACLE_ONE_RUN] =
		"one run does not show how much runs differ; measure both builds with --repeat 5, "
		"or join several runs' profiles with cat",
	[OBSTACLE_ONE_LIBRARY_RUN] =
		"one run does not show how much runs differ; run each build several times, and "
		"join the profiles that the library saves with cat",
	[OBSTACLE_PIECE] = "one build inlined the beginning, so only some calls were seen there; "
			   "compare the callers",
	[OBSTACLE_CONDITIONS] =
		"the profiles count different calls; measure both with the same --where",
	[OBSTACLE_OTHER_KEYS] =
		"it holds different keys in each run; log2() or --where gives fewer keys",
	[OBSTACLE_UNSEEN_CALLS] =
		"its probes were throttled or missing, and the number of calls is unknown; raise "
		"--max-overhead, or leave out --total",
	[OBSTACLE_FEW_SAMPLES] = "there are too few samples; sample for longer, or with a higher "
				 "-F, such as -F 10000",
};

struct judged {
	const struct change *changes;
	size_t count;
	const struct comparison_request *request;
	struct notes *warnings;
};

double share_between(double old, double new)
{
	if (old == new)
		return 0;
	return old == 0 && new > 0 ? INFINITY : new / old - 1;
}

enum verdict verdict_of(double low, double high)
{
	if (low > ROUNDING)
		return VERDICT_WORSE;
	return high < -ROUNDING ? VERDICT_BETTER : VERDICT_INCONCLUSIVE;
}

bool finding_is_above_limit(const struct finding *finding, const struct comparison_request *request)
{
	return request->has_gate && finding->low > request->fail_above + ROUNDING;
}

bool change_can_be_judged(const struct change *change)
{
	return change->verdict < VERDICT_ADDED && change->obstacle == OBSTACLE_NONE;
}

double change_least_total_share(const struct change *change)
{
	const struct cost *old = &change->costs[SIDE_OLD], *new = &change->costs[SIDE_NEW];

	return share_between(old->per_call * old->calls, (new->least_calls) * new->per_call);
}

static const char *functions(size_t count)
{
	return count == 1 ? "function" : "functions";
}

static void warn_of_more_calls(const struct judged *judged)
{
	size_t count = 0;

	for (size_t i = 0; i < judged->count; i++) {
		const struct change *change = &judged->changes[i];

		if (change->has_more_calls && count++ < MAX_NAMED)
			notes_add(judged->warnings,
				  "%s is called %s%.1f times as often, so its calls together cost "
				  "%.1f times as much; the verdict is for one call, and --total "
				  "judges all of them",
				  brief_name(pair_latest(change->pair)->name).text,
				  isnan(change->costs[SIDE_NEW].calls) ? "at least " : "",
				  change->costs[SIDE_NEW].least_calls /
					  change->costs[SIDE_OLD].calls,
				  change_least_total_share(change) + 1);
	}
	if (count > MAX_NAMED)
		notes_add(judged->warnings, "more calls also raise the total of %zu other %s",
			  count - MAX_NAMED, functions(count - MAX_NAMED));
}

static void warn_of_unwinding(const struct judged *judged)
{
	size_t count = 0;

	for (size_t i = 0; i < judged->count && count < MAX_NAMED; i++) {
		const struct change *change = &judged->changes[i];
		const struct cost *old = &change->costs[SIDE_OLD], *new = &change->costs[SIDE_NEW];
		double rise_ns = new->unwound_ns - old->unwound_ns;

		if (rise_ns > NOTABLE_RISE * (old->returned_ns + old->unwound_ns) &&
		    change->verdict < VERDICT_ADDED)
			count += notes_add(
				judged->warnings,
				"the calls of %s that were unwound, as by an exception, took "
				"%.3f ms a run, and %.3f ms before; the verdict is for those that "
				"returned",
				brief_name(pair_latest(change->pair)->name).text,
				new->unwound_ns / 1e6, old->unwound_ns / 1e6);
	}
}

static void warn_of_keys(const struct judged *judged)
{
	for (size_t i = 0, count = 0; i < judged->count && count < MAX_NAMED; i++) {
		const struct pair *pair = judged->changes[i].pair;

		if (judged->changes[i].verdict < VERDICT_ADDED && !comparable_keys(pair))
			count += notes_add(judged->warnings,
					   "the keys of %s are not compared, since the profiles "
					   "differ in its --key; measure both with the same",
					   brief_name(pair_latest(pair)->name).text);
	}
}

static void warn_of_doubts(const struct judged *judged)
{
	size_t doubtful = 0, unrepeated = 0;

	for (enum obstacle obstacle = OBSTACLE_NONE + 1; obstacle < OBSTACLE_COUNT; obstacle++) {
		size_t count = 0;

		for (size_t i = 0; i < judged->count; i++)
			count += judged->changes[i].obstacle == obstacle;
		if (count)
			notes_add(judged->warnings, "%zu %s cannot be judged, because %s", count,
				  functions(count), obstacle_reasons[obstacle]);
	}
	for (size_t i = 0; i < judged->count; i++) {
		const struct change *change = &judged->changes[i];

		doubtful += !change->fails &&
			    change->finding.high > judged->request->fail_above + ROUNDING;
		unrepeated += change_can_be_judged(change) && (change->costs[SIDE_OLD].runs == 1 ||
							       change->costs[SIDE_NEW].runs == 1);
	}
	if (doubtful && judged->request->has_gate)
		notes_add(judged->warnings,
			  "%zu %s may be above the limit, but noise could explain that; more runs "
			  "or a "
			  "quieter machine narrow the intervals",
			  doubtful, functions(doubtful));
	if (unrepeated)
		notes_add(judged->warnings,
			  "verdicts from one run hold if the program does the same work each time; "
			  "several runs, joined with cat or from --repeat 5, check that");
}

void changes_warn(const struct change *changes, size_t count,
		  const struct comparison_request *request, struct notes *warnings)
{
	const struct judged judged = { changes, count, request, warnings };

	warn_of_more_calls(&judged);
	warn_of_unwinding(&judged);
	warn_of_keys(&judged);
	warn_of_doubts(&judged);
}
