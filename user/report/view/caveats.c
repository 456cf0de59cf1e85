#include "report/view/caveats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"
#include "profile/tree.h"
#include "report/view/keys.h"

#define MOST_NAMED 5
#define NAME_WIDTH 60

const struct outcome outcomes[OUTCOME_COUNT] = {
	{ "unwound", "unwound", "by an exception, longjmp or exit",
	  offsetof(struct tally, unwound) },
	{ "open", "open", "still running", offsetof(struct tally, open) },
	{ "lost", "lost", "end not seen", offsetof(struct tally, lost) },
	{ "incomplete", "incomplete", "counters miss a slice", offsetof(struct tally, incomplete) },
	{ "left_out", "left out", "returned, but could not be timed",
	  offsetof(struct tally, left_out) },
};

uint64_t outcome_calls(const struct outcome *outcome, const struct tally *tally)
{
	return *(const uint64_t *)((const char *)tally + outcome->offset);
}

size_t caveats_count_throttled(const struct profile *profile)
{
	size_t count = 0;

	for (size_t i = 0; i < profile->function_count; i++)
		count += profile->functions[i].estimate.unobserved > 0;
	return count;
}

struct figure estimate_calls_figure(const struct profile_estimate *estimate)
{
	if (estimate->calls > 0)
		return figure_printf(MARK_ESTIMATE "%s", figure_rough(estimate->calls).text);
	return (struct figure){ "unknown" };
}

struct figure estimate_range_figure(const struct profile_estimate *estimate)
{
	struct figure low = figure_rough(estimate->calls_low);

	if (estimate->calls_high > 0)
		return figure_printf("%s to %s", low.text, figure_rough(estimate->calls_high).text);
	return estimate->calls_low > 0 ? figure_printf("at least %s", low.text) : NO_FIGURE;
}

char *caveat_throttled(const struct profile *profile)
{
	size_t count = caveats_count_throttled(profile);

	if (!count)
		return NULL;
	return alloc_printf("%zu function%s throttled; the figures hold only what was observed.",
			    count, count == 1 ? " was" : "s were");
}

char *caveat_counted_from(const struct profile *profile)
{
	struct figure from = figure_duration((double)profile->counted_from_ns);

	if (profile->interval || !(profile->resets || profile->counted_from_ns))
		return NULL;
	if (profile->resets)
		return alloc_printf("Counted from %s on, after %" PRIu64 " reset%s.", from.text,
				    profile->resets, plural(profile->resets));
	return alloc_printf(
		"Calls are counted from %s on, when the samples had shown what to probe.",
		from.text);
}

char *caveat_added_later(const struct profile *profile)
{
	uint64_t first_ns = UINT64_MAX, last_ns = 0;
	const char *name = NULL;
	size_t count = 0;

	for (size_t i = 0; i < profile->function_count; i++) {
		uint64_t from_ns = profile->functions[i].counted_from_ns;

		if (from_ns <= MAX(profile->counted_from_ns, profile->interval_start_ns) ||
		    !profile->functions[i].tally.calls)
			continue;
		name = name ? name : profile->functions[i].name;
		first_ns = MIN(first_ns, from_ns);
		last_ns = MAX(last_ns, from_ns);
		count++;
	}
	if (!count)
		return NULL;

	struct figure from = figure_duration((double)first_ns);
	struct figure last = figure_duration((double)last_ns);

	if (strcmp(from.text, last.text) != 0)
		from = figure_printf("between %s and %s", from.text, last.text);
	struct figure others =
		count == 1 ? figure_printf("was") : figure_printf("and %zu more were", count - 1);
	char *escaped = text_escape(name);
	char *sentence = alloc_printf("%s %s added later, and counted from %s on.", escaped,
				      others.text, from.text);

	free(escaped);
	return sentence;
}

char *caveat_stopped(const struct profile *profile)
{
	if (!profile->stopped_ns)
		return NULL;
	return alloc_printf("Counting was stopped for %s, and on for %s.",
			    figure_duration((double)profile->stopped_ns).text,
			    figure_duration((double)profile_counted_ns(profile)).text);
}

char *caveat_sampling(const struct profile *profile)
{
	const struct profile_sampling *sampling = &profile->sampling;
	uint64_t samples = sampling->tree.metric_count ? tree_total(&sampling->tree, 0) : 0;

	if (!sampling->event)
		return NULL;
	return alloc_printf("%" PRIu64 " sample%s of %s at %" PRIu64 " Hz: %" PRIu64
			    " lost, %" PRIu64 " with a truncated stack.",
			    samples, plural(samples), sampling->event, sampling->frequency_hz,
			    sampling->lost, sampling->truncated);
}

char *caveat_unmeasured_events(const struct profile *profile, size_t event)
{
	const struct profile_event *events = profile->events;
	struct text_buffer list;
	size_t first = 0;

	if (!events[event].reason)
		return NULL;
	while (!events[first].reason || strcmp(events[first].reason, events[event].reason) != 0)
		first++;
	if (first < event)
		return NULL;
	fputs(events[event].name, text_buffer_open(&list));
	for (size_t i = event + 1; i < profile->event_count; i++) {
		if (events[i].reason && strcmp(events[i].reason, events[event].reason) == 0)
			fprintf(list.stream, ", %s", events[i].name);
	}
	return text_buffer_close(&list);
}

/* Frees the sentence, which may be NULL. */
static void add(struct notes *sentences, char *sentence)
{
	if (sentence)
		notes_add(sentences, "%s", sentence);
	free(sentence);
}

char *caveat_conditions(const struct profile_function *function)
{
	struct text_buffer text;

	if (!function->conditions.count)
		return NULL;
	text_buffer_open(&text);
	for (size_t i = 0; i < function->conditions.count; i++) {
		fputs(i ? " and " : "", text.stream);
		text_print(text.stream, function->conditions.lines[i]);
	}
	return text_buffer_close(&text);
}

static void note_conditions(const struct profile *profile, struct notes *sentences)
{
	uint64_t further_calls = 0;
	size_t count = 0;

	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];

		if (!function->conditions.count || !(function->tally.calls || function->filtered))
			continue;
		if (++count > MOST_NAMED) {
			further_calls += function->filtered;
			continue;
		}

		char *name = shorten_name(function->name, NAME_WIDTH);
		char *conditions = caveat_conditions(function);

		notes_add(sentences,
			  "%s counts only the calls where %s: %" PRIu64 " call%s filtered out%s.",
			  name, conditions, function->filtered,
			  function->filtered == 1 ? " was" : "s were",
			  function->filtered && strstr(conditions, "retval")
				  ? ", as is any call that does not return"
				  : "");
		free(conditions);
		free(name);
	}
	if (count > MOST_NAMED)
		notes_add(sentences,
			  "--where also filtered out %" PRIu64 " call%s of %zu more function%s.",
			  further_calls, plural(further_calls), count - MOST_NAMED,
			  plural(count - MOST_NAMED));
}

static void note_other_keys(const struct profile *profile, struct notes *sentences)
{
	uint64_t calls = 0;

	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];

		for (size_t j = 0; j < function->key_count; j++)
			calls += key_is_other(&function->keys[j]) ? function->keys[j].tally.calls
								  : 0;
	}
	if (calls)
		notes_add(sentences,
			  KEY_OTHER " holds %" PRIu64
				    " call%s whose key came after the limit on keys "
				    "was reached; log2() or --where gives fewer keys.",
			  calls, plural(calls));
}

static void note_recursive_keys(const struct profile *profile, struct notes *sentences)
{
	int event = profile_find_measured(profile, "wall-ns");

	for (size_t i = 0; i < profile->function_count; i++) {
		const struct stats *wall = tally_stats(&profile->functions[i].tally, event);

		if (profile->functions[i].key_count && wall && wall->total < wall->sum)
			notes_add(
				sentences,
				"In a recursion, a key's totals leave out the inner calls, which "
				"count for their own keys; the figures for one call include them.");
	}
}

static void note_unended_spans(const struct profile *profile, struct notes *sentences)
{
	for (size_t i = 0; i < profile->function_count; i++) {
		if (profile->functions[i].is_span && profile->functions[i].tally.unwound)
			notes_add(
				sentences,
				"A span that does not reach its end, as after an error, counts as "
				"unwound, and is never among the slow calls.");
	}
}

/* It goes by the counters too: an interval's slow calls are only those that beat earlier ones. */
static void note_none_slow(const struct profile *profile, struct notes *sentences)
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
		notes_add(sentences, "No call that returned took %s or more; the slowest took %s.",
			  figure_duration((double)profile->slower_than_ns).text,
			  figure_duration((double)longest_ns).text);
}

void caveats_of_values(const struct profile *profile, struct notes *sentences)
{
	note_none_slow(profile, sentences);
	note_conditions(profile, sentences);
	note_other_keys(profile, sentences);
	note_recursive_keys(profile, sentences);
	note_unended_spans(profile, sentences);
}

void caveats_of_run(const struct profile *profile, struct notes *sentences)
{
	caveats_of_values(profile, sentences);
	if (profile->run_count > 1)
		notes_add(sentences, "The figures are the sum of %" PRIu32 " runs.",
			  profile->run_count);
	add(sentences, caveat_counted_from(profile));
	add(sentences, caveat_added_later(profile));
	add(sentences, caveat_stopped(profile));
	if (profile->is_stopped && !profile->final)
		notes_add(sentences, "Counting is stopped; SIGUSR1 starts it.");
	add(sentences, caveat_sampling(profile));
}

void caveats_of_paths(const struct profile *profile, struct notes *sentences)
{
	uint64_t unfinished = 0, missing_probes = 0;

	for (size_t i = 0; i < profile->function_count; i++) {
		const struct tally *tally = &profile->functions[i].tally;

		unfinished += tally->unwound + tally->open + tally->lost + tally->left_out;
		missing_probes += tally->missing_probes;
	}
	if (missing_probes)
		notes_add(sentences, "The figures are lower bounds: probes were missing from the "
				     "target's memory.");
	if (unfinished)
		notes_add(sentences,
			  "The counters miss %" PRIu64 " call%s not seen to return normally; a "
			  "caller that returned has %s time as its own.",
			  unfinished, plural(unfinished), unfinished == 1 ? "that" : "their");
	add(sentences, caveat_throttled(profile));
	if (profile->raw)
		notes_add(sentences, CAVEAT_RAW);
}

char *caveat_slowdown(const struct profile *profile)
{
	const struct profile_overhead *overhead = &profile->overhead;
	struct figure slowdown = figure_percent(overhead->slowdown + overhead->slowdown_at_least);
	struct figure spent = figure_duration((double)overhead->probes_ns);

	if (!overhead->is_known && !overhead->probes_ns)
		return NULL;
	const char *bound = overhead->is_known ? "" : "at least ";

	if (!overhead->is_known && !overhead->slowdown_at_least)
		return alloc_printf("Estimated slowdown: too large to tell (%s in probes)%s.",
				    spent.text,
				    overhead->budget > 0 ? "" : "; --max-overhead bounds it");
	if (overhead->budget > 0)
		return alloc_printf(
			"Estimated slowdown: %s%s (%s in probes), with a budget of %g%%%s.", bound,
			slowdown.text, spent.text, 100 * overhead->budget,
			overhead->slowdown > 1.5 * overhead->budget && !profile->sampling.event
				? ", which only a longer run can keep"
				: "");
	return alloc_printf("Estimated slowdown: %s%s (%s in probes)%s.", bound, slowdown.text,
			    spent.text, *bound ? "; --max-overhead bounds it" : "");
}
