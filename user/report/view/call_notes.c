#include "report/view/call_notes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/view/keys.h"
#include "report/view/rows.h"

#define MOST_NAMED 5
#define FEW_NAMED 2

/* At most `most` names of the functions whose tally passes the test; NULL if there are none. */
static char *functions_that(const struct profile *profile,
			    bool (*passes)(const struct profile *, const struct tally *),
			    size_t most)
{
	struct function_list list = { 0 };

	for (size_t i = 0; i < profile->function_count; i++) {
		if (passes(profile, &profile->functions[i].tally))
			function_list_add(&list, &profile->functions[i]);
	}
	return list.count ? caveat_functions(profile, &list, most) : NULL;
}

static bool missed_probes(const struct profile *profile, const struct tally *tally)
{
	(void)profile;
	return tally->missing_probes;
}

static void note_missing_probes(const struct profile *profile, struct caveats *caveats)
{
	char *names = functions_that(profile, missed_probes, FEW_NAMED);

	if (!names)
		return;
	caveats_add(caveats, CAVEAT_CALLS, "lower bounds",
		    "The calls and totals of %s are lower bounds: probes were missing from the "
		    "target's memory.",
		    names);
	free(names);
}

static void note_throttled(const struct profile *profile, struct caveats *caveats)
{
	size_t count = caveats_count_throttled(profile);

	if (count)
		caveats_add(
			caveats, CAVEAT_CALLS, figure_printf("%zu throttled", count).text,
			"%zu function%s throttled: to limit the slowdown, %s probed only part of "
			"the time. The figures cover only that time.",
			count, count == 1 ? " was" : "s were", count == 1 ? "it was" : "they were");
}

static void print_unwound_time(FILE *out, const struct tally *tally)
{
	if (!tally->unwound_timed)
		return;
	fputs(" (", out);
	if (tally->unwound_timed < tally->unwound)
		fprintf(out, "%" PRIu64 " timed, ", tally->unwound_timed);
	fprintf(out, "after %s%s)",
		figure_duration((double)tally->unwound_wall_ns / (double)tally->unwound_timed).text,
		tally->unwound_timed > 1 ? " on average" : "");
}

struct affected {
	uint64_t calls;
	const struct profile_function *function;
};

static int compare_most_first(const void *left, const void *right)
{
	const struct affected *a = left, *b = right;

	if (a->calls != b->calls)
		return a->calls < b->calls ? 1 : -1;
	return (a->function > b->function) - (a->function < b->function);
}

static const char *consequence_of(const struct outcome *outcome, bool may_have_caller)
{
	switch (outcome->offset) {
	case offsetof(struct tally, unwound):
		return may_have_caller ? " A measured caller that returned has that time in its "
					 "`excl`."
				       : " Only calls that returned are in the figures.";
	case offsetof(struct tally, open):
	case offsetof(struct tally, lost):
		return " Such calls are counted, but not timed.";
	default:
		return "";
	}
}

static void note_outcome(const struct profile *profile, const struct outcome *outcome,
			 struct caveats *caveats)
{
	struct affected *affected = NULL;
	size_t count = 0;
	uint64_t calls = 0;
	bool may_have_caller = false;
	struct function_list functions = { 0 };
	char *names[MOST_LISTED_FUNCTIONS];
	struct text_buffer list;

	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];
		uint64_t own = outcome_calls(outcome, &function->tally);

		calls += own;
		may_have_caller |= !own && function->tally.returned;
		if (own)
			*ARRAY_APPEND(affected, count) = (struct affected){ own, function };
	}
	if (!affected)
		return;
	qsort(affected, count, sizeof(*affected), compare_most_first);
	text_buffer_open(&list);
	for (size_t i = 0; i < count; i++)
		function_list_add(&functions, affected[i].function);
	for (size_t i = 0, named = caveat_labels(profile, &functions, MOST_NAMED, names);
	     i < named && i < count; i++) {
		fprintf(list.stream, "%s%" PRIu64 " of %s", i ? ", " : "", affected[i].calls,
			names[i]);
		if (outcome->offset == offsetof(struct tally, unwound))
			print_unwound_time(list.stream, &affected[i].function->tally);
		free(names[i]);
	}
	if (count > MOST_NAMED)
		fprintf(list.stream, ", and the rest in %zu more function%s", count - MOST_NAMED,
			plural(count - MOST_NAMED));

	struct figure label =
		figure_printf("%" PRIu64 " call%s %s", calls, plural(calls), outcome->name);

	caveats_add(caveats, CAVEAT_CALLS, label.text, "%s (%s): %s.%s", label.text,
		    outcome->meaning, text_buffer_close(&list),
		    consequence_of(outcome, may_have_caller));
	free(list.text);
	free(affected);
}

/* What is subtracted from a caller, or from a long call, is for other probes than its own. */
static bool is_outweighed(const struct profile *profile, const struct tally *tally)
{
	const uint64_t slowest_probes_ns = 50000;
	const struct stats *wall = tally_stats(tally, profile_find_measured(profile, "wall-ns"));

	return wall && wall->subtracted > wall->sum && wall->self == wall->total &&
	       wall->sum / wall->samples < slowest_probes_ns;
}

static void note_costly_probes(const struct profile *profile, struct caveats *caveats)
{
	char *names = functions_that(profile, is_outweighed, 1);

	if (!names)
		return;
	caveats_add(
		caveats, CAVEAT_CALLS, "too short to time well",
		"The probes cost more than the body of %s; for precise times, measure a caller.",
		names);
	free(names);
}

/* The sum is of all calls. One that was read from a file may have been rounded. */
static bool has_inner_calls(const struct profile *profile, const struct tally *tally)
{
	const double least_excess = 1.01;

	for (size_t i = 0; i < profile->event_count; i++) {
		const struct stats *stats = tally_stats(tally, (int)i);

		if (stats && (double)stats->sum > least_excess * (double)stats->total + 1)
			return true;
	}
	return false;
}

static void note_recursion(const struct profile *profile, struct caveats *caveats)
{
	char *names = functions_that(profile, has_inner_calls, FEW_NAMED);

	if (!names)
		return;
	caveats_add(caveats, CAVEAT_CALLS, "",
		    "In the recursion of %s, a total counts only the outermost calls, so it is "
		    "less than calls times the mean.",
		    names);
	free(names);
}

static void note_condition(const struct profile *profile, const struct profile_function *function,
			   struct caveats *caveats)
{
	char *name = caveat_function(profile, function), *conditions = caveat_conditions(function);
	uint64_t calls = function->filtered;

	caveats_add(
		caveats, CAVEAT_VALUES,
		calls ? figure_printf("%" PRIu64 " call%s filtered out", calls, plural(calls)).text
		      : "",
		"%s counts only the calls where %s: %" PRIu64 " call%s filtered out%s.%s", name,
		conditions, calls, calls == 1 ? " was" : "s were",
		calls && strstr(conditions, "retval") ? ", as is any call that does not return"
						      : "",
		rows_show_tally(&function->tally)
			? ""
			: " None is left; --key in place of --where shows the values that occur.");
	free(conditions);
	free(name);
}

static void note_conditions(const struct profile *profile, struct caveats *caveats)
{
	uint64_t further_calls = 0, filtered = 0;
	size_t count = 0;
	bool has_calls = false;

	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];

		has_calls |= rows_show_tally(&function->tally);
		filtered += function->filtered;
		if (!function->conditions.count || !(function->tally.calls || function->filtered))
			continue;
		if (++count > MOST_NAMED)
			further_calls += function->filtered;
		else
			note_condition(profile, function, caveats);
	}
	if (count > MOST_NAMED)
		caveats_add(caveats, CAVEAT_VALUES, "",
			    "--where also filtered out %" PRIu64 " call%s of %zu more function%s.",
			    further_calls, plural(further_calls), count - MOST_NAMED,
			    plural(count - MOST_NAMED));
	if (filtered && !has_calls)
		caveats_add(caveats, CAVEAT_NO_CALLS, "no calls",
			    "No call met the conditions of --where.");
}

static void note_keys_and_spans(const struct profile *profile, struct caveats *caveats)
{
	int event = profile_find_measured(profile, "wall-ns");
	bool has_recursion = false, has_unended_span = false;
	uint64_t other_calls = 0;

	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];
		const struct stats *wall = tally_stats(&function->tally, event);

		has_recursion |= function->key_count && wall && wall->total < wall->sum;
		has_unended_span |= function->is_span && function->tally.unwound;
		for (size_t j = 0; j < function->key_count; j++) {
			if (key_is_other(&function->keys[j]))
				other_calls += function->keys[j].tally.calls;
		}
	}
	if (other_calls)
		caveats_add(caveats, CAVEAT_VALUES, "too many keys",
			    KEY_OTHER " holds %" PRIu64 " call%s whose key came after the limit on "
				      "keys was reached; log2() or --where gives fewer keys.",
			    other_calls, plural(other_calls));
	if (has_recursion)
		caveats_add(caveats, CAVEAT_VALUES, "",
			    "In a recursion, a key's totals leave out the inner calls, which count "
			    "for their own keys; the figures for one call include them.");
	if (has_unended_span)
		caveats_add(caveats, CAVEAT_CALLS, "",
			    "A span that does not reach its end, as after an error, counts as "
			    "unwound, and is never among the slow calls.");
}

/* It goes by the counters too: an interval's slow calls are only those that beat earlier ones. */
static void note_none_slow(const struct profile *profile, struct caveats *caveats)
{
	int event = profile_find_measured(profile, "wall-ns");
	uint64_t longest_ns = 0;
	bool has_any = false;

	for (size_t i = 0; i < profile->function_count; i++) {
		const struct stats *wall = tally_stats(&profile->functions[i].tally, event);

		if (profile->functions[i].slowest_count)
			return;
		has_any |= wall != NULL;
		longest_ns = MAX(longest_ns, wall ? wall->max : 0);
	}
	if (has_any && longest_ns < profile->slower_than_ns)
		caveats_add(caveats, CAVEAT_VALUES, "no slow calls",
			    "No call that returned took %s or more; the slowest took %s.",
			    figure_duration((double)profile->slower_than_ns).text,
			    figure_duration((double)longest_ns).text);
}

void call_notes_add(const struct profile *profile, bool repeats, struct caveats *caveats)
{
	note_missing_probes(profile, caveats);
	for (size_t i = 0; i < OUTCOME_COUNT; i++)
		note_outcome(profile, &outcomes[i], caveats);
	note_none_slow(profile, caveats);
	note_conditions(profile, caveats);
	note_keys_and_spans(profile, caveats);
	if (repeats)
		return;
	note_throttled(profile, caveats);
	note_recursion(profile, caveats);
	note_costly_probes(profile, caveats);
	if (profile->raw)
		caveats_add(caveats, CAVEAT_CALLS, "raw",
			    "The figures are raw: they include the probes' own cost.");
}
