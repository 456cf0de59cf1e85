#include "report/text/footnotes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/text.h"
#include "report/text/columns.h"
#include "report/view/caveats.h"
#include "report/view/shorten.h"

#define MOST_NAMES 6
#define NAME_WIDTH 40
#define FULL_NAME_WIDTH 500

/* A kind of call that the figures miss, wholly or in part. */
struct fate {
	size_t offset; /* of its count in struct tally */
	const char *name, *meaning;
};

static const struct fate fates[] = {
	{ offsetof(struct tally, unwound), "unwound", "by an exception, longjmp or exit" },
	{ offsetof(struct tally, open), "open", "still running" },
	{ offsetof(struct tally, lost), "lost", "end not seen" },
	{ offsetof(struct tally, incomplete), "incomplete", "counters miss a slice" },
	{ offsetof(struct tally, left_out), "left out", "returned, but on a switched stack" },
};

static void note_flags(const struct page *page, struct flags_used flags)
{
	if (flags.brief)
		fprintf(page->out, "%c under 1 µs a call%s", FLAG_BRIEF,
			flags.in_noise ? "    " : "\n");
	if (flags.in_noise)
		fprintf(page->out, "%c within the noise of the probes' calibration\n", FLAG_NOISE);
}

static void note_full_names(const struct page *page, const struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++) {
		const struct row *row = &rows->items[i];
		const struct profile_function *function = row->function;
		struct text_buffer place;

		if (!row->footnote)
			continue;
		text_buffer_open(&place);
		if (function->file)
			fprintf(place.stream, " [%s]", function->file);
		if (function->module)
			fprintf(place.stream, " in %s", function->module);
		if (function->vaddr)
			fprintf(place.stream, " at 0x%" PRIx64, function->vaddr);

		char *name = shorten_middle(row->name, FULL_NAME_WIDTH);

		page_note(page, "#%zu %s%s", row->footnote, name, text_buffer_close(&place));
		free(name);
		free(place.text);
	}
}

static uint64_t count_of(const struct row *row, const struct fate *fate)
{
	uint64_t count;

	memcpy(&count, (const char *)row->tally + fate->offset, sizeof(count));
	return row->thread ? 0 : count;
}

static void note_fate(const struct page *page, const struct rows *rows, const struct fate *fate)
{
	struct text_buffer list;
	uint64_t calls = 0;
	size_t functions = 0;

	text_buffer_open(&list);
	for (size_t i = 0; i < rows->count; i++) {
		uint64_t count = count_of(&rows->items[i], fate);

		calls += count;
		if (!count || ++functions > MOST_NAMES)
			continue;

		struct label label = row_label(&rows->items[i], NAME_WIDTH, false);

		fprintf(list.stream, "%s%" PRIu64 " of %s", functions > 1 ? ", " : "", count,
			label.name);
		label_free(&label);
	}
	if (functions > MOST_NAMES)
		fprintf(list.stream, ", the rest of %zu more function%s", functions - MOST_NAMES,
			plural(functions - MOST_NAMES));
	text_buffer_close(&list);
	if (functions)
		page_note(page, "%" PRIu64 " call%s %s (%s): %s.", calls, plural(calls), fate->name,
			  fate->meaning, list.text);
	free(list.text);
}

/* What is subtracted from a caller, or from a long call, is for other probes than its own. */
static bool is_outweighed(const struct stats *wall)
{
	const uint64_t dearest_probes_ns = 50000;

	return wall->subtracted > wall->sum && wall->self == wall->total &&
	       wall->sum / wall->samples < dearest_probes_ns;
}

static void note_costly_probes(const struct page *page, const struct profile *profile,
			       const struct rows *rows)
{
	int wall_event = profile_find_measured(profile, "wall-ns");
	const struct row *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < rows->count; i++) {
		const struct stats *wall = tally_stats(rows->items[i].tally, wall_event);

		if (!rows->items[i].thread && wall && is_outweighed(wall) && !count++)
			first = &rows->items[i];
	}
	if (!first)
		return;

	struct label label = row_label(first, LABEL_LEAST_WIDTH, false);

	if (count == 1)
		page_note(page,
			  "The probes cost more than the body of %s; measure a caller instead.",
			  label.name);
	else
		page_note(page,
			  "The probes cost more than the body of %s and %zu more; measure callers.",
			  label.name, count - 1);
	label_free(&label);
}

static bool share_reason(const struct profile_event *left, const struct profile_event *right)
{
	return left->reason && right->reason && strcmp(left->reason, right->reason) == 0;
}

static bool is_first_with_its_reason(const struct profile *profile, size_t event)
{
	for (size_t i = 0; i < event; i++) {
		if (share_reason(&profile->events[i], &profile->events[event]))
			return false;
	}
	return profile->events[event].reason != NULL;
}

/* The events after `first` that lack for the same reason, each behind a comma. */
static char *list_alike(const struct profile *profile, size_t first)
{
	struct text_buffer list;

	text_buffer_open(&list);
	for (size_t i = first + 1; i < profile->event_count; i++) {
		if (share_reason(&profile->events[i], &profile->events[first]))
			fprintf(list.stream, ", %s", profile->events[i].name);
	}
	return text_buffer_close(&list);
}

static void note_unmeasured(const struct page *page, const struct profile *profile)
{
	const char *advice = "; see `pmbpf doctor`";

	for (size_t i = 0; i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];

		if (!is_first_with_its_reason(profile, i))
			continue;

		char *others = list_alike(profile, i);
		char *line =
			alloc_printf("No %s%s: %s%s.", event->name, others, event->reason, advice);

		if (!*others || text_width(line) <= TABLE_WIDTH) {
			page_note(page, "%s", line);
		} else {
			page_note(page, "No %s: %s%s.", event->name, event->reason, advice);
			page_note(page, "For the same reason, no%s.", others + 1);
		}
		free(line);
		free(others);
		advice = "";
	}
}

struct hidden {
	size_t uncalled, rested;
};

/* The functions without a row, but for those that the list of what --hot left out explains. */
static struct hidden count_hidden(const struct profile *profile)
{
	struct name_index skipped = { 0 };
	struct hidden hidden = { 0 };

	for (size_t i = 0; i < profile->skipped_count; i++)
		name_index_add(&skipped, profile->skipped[i].name ? profile->skipped[i].name : "");
	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];

		if (rows_show(function) || name_index_find(&skipped, function->name) != LOOKUP_NONE)
			continue;
		if (function->estimate.unobserved > 0)
			hidden.rested++;
		else
			hidden.uncalled++;
	}
	name_index_free(&skipped);
	return hidden;
}

void footnotes_of_uncalled(const struct page *page, const struct profile *profile)
{
	const char *when =
		profile->interval && profile->interval_start_ns ? " in this interval" : "";
	struct hidden hidden = count_hidden(profile);
	size_t count = hidden.uncalled;

	if (!profile->function_count)
		page_note(page, "No function was probed.");
	else if (count && profile->stopped_ns && !profile_counted_ns(profile))
		page_note(page,
			  "No call was counted, because counting was never switched on%s; SIGUSR1 "
			  "does that.",
			  *when || !profile->resets ? when : " after the reset");
	else if (count == 1 && profile->function_count == 1)
		page_note(page, "1 function was probed, but %s was not called%s.",
			  profile->functions[0].name, when);
	else if (count == profile->function_count)
		page_note(page, "%zu functions were probed, but none was called%s.", count, when);
	else if (count)
		page_note(page, "%zu function%s not called%s, and hidden.", count,
			  count == 1 ? " was" : "s were", when);
	if (hidden.rested)
		page_note(page,
			  "%zu function%s hidden: no call was seen%s, but the probes rested for "
			  "part of the time.",
			  hidden.rested, hidden.rested == 1 ? " is" : "s are", when);
}

void footnotes_of_rows(const struct page *page, const struct profile *profile,
		       const struct rows *rows, struct flags_used flags, bool repeats)
{
	note_flags(page, flags);
	note_full_names(page, rows);
	footnotes_of_uncalled(page, profile);
	for (size_t i = 0; i < ARRAY_SIZE(fates); i++)
		note_fate(page, rows, &fates[i]);
	if (repeats)
		return;
	note_costly_probes(page, profile, rows);
	if (profile->raw)
		page_note(page, "The figures are raw: they include the probes' own cost.");
	note_unmeasured(page, profile);
}

void footnotes_of_run(const struct page *page, const struct profile *profile,
		      const struct view_options *options)
{
	struct notes caveats = { 0 };
	char *slowdown = caveats_slowdown(profile);

	if (options->uses_tree && !options->shows_samples)
		caveats_of_paths(profile, &caveats);
	caveats_of_run(options->filters ? options->unfiltered : profile, &caveats);
	for (size_t i = 0; i < caveats.count; i++)
		page_note(page, "%s", caveats.lines[i]);
	if (options->uses_tree && !options->shows_samples && profile->sampling.event)
		page_note(page, "These are the exact calls; --data sampled shows the samples.");
	for (size_t i = 0; i < profile->warnings.count; i++)
		page_note(page, "warning: %s", profile->warnings.lines[i]);
	if (slowdown)
		page_note(page, "%s", slowdown);
	free(slowdown);
	notes_free(&caveats);
}
