#include "report/view/notes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/str.h"
#include "core/text.h"
#include "report/view/call_notes.h"
#include "report/view/hidden.h"
#include "report/view/tree_notes.h"

#define EVENT_WIDTH 32
#define TSC_LEGEND " tsc is time-stamp counter ticks while on a CPU, not cycles."

static bool was_told(const struct caveats *caveats, const char *warning)
{
	for (size_t i = 0; i < caveats->told.count; i++) {
		if (starts_with(warning, caveats->told.lines[i]))
			return true;
	}
	return false;
}

static void note_warnings(const struct profile *profile, const struct view_options *options,
			  bool repeats, struct caveats *caveats)
{
	size_t before = caveats->count, first = 0;

	while (first < before && caveats->items[first].kind < CAVEAT_WARNING)
		first++;
	for (size_t i = 0; i < profile->warnings.count; i++) {
		if (!was_told(caveats, profile->warnings.lines[i]))
			caveats_add(caveats, CAVEAT_WARNING, "", "warning: %s",
				    profile->warnings.lines[i]);
	}
	for (size_t i = 0; !repeats && options->remarks && i < options->remarks->count; i++) {
		if (strcmp(options->remarks->lines[i], or_empty(options->idle)) != 0)
			caveats_add(caveats, CAVEAT_WARNING, "", "warning: %s",
				    options->remarks->lines[i]);
	}

	size_t count = caveats->count - before;

	if (count)
		caveats->items[first].label = figure_printf("%zu warning%s", count, plural(count));
}

static void note_counted_from(const struct profile *profile, struct caveats *caveats)
{
	struct figure from = figure_duration((double)profile->counted_from_ns);
	struct figure label = figure_printf("counted from %s", from.text);

	if (profile->resets)
		caveats_add(caveats, CAVEAT_PERIOD, label.text,
			    "Counted from %s on, after %" PRIu64 " reset%s.", from.text,
			    profile->resets, plural(profile->resets));
	else if (profile->counted_from_ns)
		caveats_add(caveats, CAVEAT_PERIOD, label.text,
			    "Calls are counted from %s on; until then, --hot was choosing the "
			    "functions.",
			    from.text);
}

static void note_added_later(const struct profile *profile, struct caveats *caveats)
{
	uint64_t first_ns = UINT64_MAX, last_ns = 0;
	struct function_list added = { 0 };

	for (size_t i = 0; i < profile->function_count; i++) {
		uint64_t from_ns = profile->functions[i].counted_from_ns;

		if (from_ns <= MAX(profile->counted_from_ns, profile->interval_start_ns) ||
		    !profile->functions[i].tally.calls)
			continue;
		function_list_add(&added, &profile->functions[i]);
		first_ns = MIN(first_ns, from_ns);
		last_ns = MAX(last_ns, from_ns);
	}
	if (!added.count)
		return;

	struct figure from = figure_duration((double)first_ns);
	struct figure last = figure_duration((double)last_ns);
	char *names = caveat_functions(profile, &added, 1);

	if (strcmp(from.text, last.text) != 0)
		from = figure_printf("between %s and %s", from.text, last.text);
	caveats_add(caveats, CAVEAT_PERIOD, "functions added later",
		    "%s %s added later, and counted from %s on.", names,
		    added.count == 1 ? "was" : "were", from.text);
	free(names);
}

static void note_period(const struct profile *profile, struct caveats *caveats)
{
	struct figure stopped = figure_duration((double)profile->stopped_ns);

	if (!profile->final && !profile->interval)
		caveats_add(caveats, CAVEAT_PERIOD, "unfinished",
			    "These figures were read before the end of the run.");
	if (profile->run_count > 1)
		caveats_add(caveats, CAVEAT_PERIOD, "",
			    "The figures are the sum of %" PRIu32 " runs.", profile->run_count);
	if (!profile->interval)
		note_counted_from(profile, caveats);
	note_added_later(profile, caveats);
	if (profile->stopped_ns && profile_counted_ns(profile))
		caveats_add(caveats, CAVEAT_PERIOD,
			    figure_printf("stopped for %s", stopped.text).text,
			    "Counting was stopped for %s, and on for %s.", stopped.text,
			    figure_duration((double)profile_counted_ns(profile)).text);
	if (profile->is_stopped && !profile->final)
		caveats_add(caveats, CAVEAT_PERIOD, "stopped",
			    "Counting is stopped; SIGUSR1 starts it.");
}

/* ", b, c": the events after this one that lack figures for the same reason. */
static char *list_later_events(const struct profile *profile, size_t event)
{
	const struct profile_event *events = profile->events;
	struct text_buffer list;

	text_buffer_open(&list);
	for (size_t i = event + 1; i < profile->event_count; i++) {
		if (events[i].reason && strcmp(events[i].reason, events[event].reason) == 0)
			fprintf(list.stream, ", %s", events[i].name);
	}
	return text_buffer_close(&list);
}

/* Whether the profile has ticks, and lacks cycles for that reason. */
static bool has_ticks_for_cycles(const struct profile *profile, const char *reason)
{
	for (size_t i = 0; i < profile->event_count; i++) {
		if (starts_with(profile->events[i].name, "cycles") &&
		    strcmp(or_empty(profile->events[i].reason), reason) == 0)
			return profile_find_measured(profile, "tsc") >= 0;
	}
	return false;
}

/* The reason stays on the first line, however many events share it. */
static void note_unmeasured(const struct profile *profile, struct caveats *caveats)
{
	const char *advice = "; see `pmbpf doctor`";
	struct notes reasons = { 0 };

	for (size_t i = 0; i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];

		if (!event->reason || !notes_add(&reasons, "%s", event->reason))
			continue;
		/* A reason that names a command says what to do. */
		if (strchr(event->reason, '`'))
			advice = "";

		char *others = list_later_events(profile, i);
		char *line =
			alloc_printf("No %s%s: %s%s.", event->name, others, event->reason, advice);
		char *name = shorten_middle(event->name, EVENT_WIDTH);
		struct figure label = figure_printf("no %s", name);
		const char *legend = has_ticks_for_cycles(profile, event->reason) ? TSC_LEGEND : "";

		if (!*others || text_width(line) <= USUAL_WIDTH)
			caveats_add(caveats, CAVEAT_UNMEASURED, label.text, "%s%s", line, legend);
		else
			caveats_add(caveats, CAVEAT_UNMEASURED, label.text,
				    "No %s: %s%s. For the same reason, no%s.%s", event->name,
				    event->reason, advice, others + 1, legend);
		free(name);
		free(line);
		free(others);
		advice = "";
	}
	notes_free(&reasons);
}

static void note_slowdown(const struct profile *profile, struct caveats *caveats)
{
	const struct profile_overhead *overhead = &profile->overhead;
	struct figure slowdown = figure_percent(overhead->slowdown + overhead->slowdown_at_least);
	struct figure spent = figure_duration((double)overhead->probes_ns), budget = { "" };
	const char *advice = overhead->is_known ? "" : "; --max-overhead sets a limit";

	if (!overhead->is_known && !overhead->probes_ns)
		return;
	if (!overhead->is_known)
		slowdown = overhead->slowdown_at_least ? figure_printf("at least %s", slowdown.text)
						       : figure_printf("too large to tell");
	if (overhead->budget > 0) {
		budget = figure_printf(", with a budget of %g%%", 100 * overhead->budget);
		advice = overhead->slowdown > 1.5 * overhead->budget && !profile->sampling.event
				 ? ", which only a longer run can keep"
				 : "";
	}
	caveats_add(caveats, CAVEAT_SLOWDOWN, "", "Estimated slowdown: %s (%s in probes)%s%s.",
		    slowdown.text, spent.text, budget.text, advice);
}

void notes_of_report(const struct profile *profile, const struct view_options *options,
		     struct caveats *caveats)
{
	const struct profile *whole = options->filters ? options->unfiltered : profile;
	bool repeats = profile->interval && options->continues;

	*caveats = (struct caveats){ 0 };
	hidden_explain(whole, repeats, caveats);
	note_warnings(profile, options, repeats, caveats);
	tree_notes_add(profile, options, caveats);
	call_notes_add(whole, repeats, caveats);
	note_period(whole, caveats);
	if (!repeats)
		note_unmeasured(whole, caveats);
	note_slowdown(whole, caveats);
}
