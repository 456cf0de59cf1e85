#include "report/text/footnotes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"
#include "report/view/caveats.h"
#include "report/view/hidden.h"

#define MOST_NAMES 6
#define NAME_WIDTH 40
#define FULL_NAME_WIDTH 500

static void note_marks(const struct printer *printer, const struct rows *rows, bool all_marks)
{
	bool brief = all_marks, in_noise = all_marks;

	for (size_t i = 0; i < rows->count; i++) {
		for (size_t j = 0; j < rows->columns.count; j++) {
			brief |= rows->items[i].cells[j].brief;
			in_noise |= rows->items[i].cells[j].in_noise;
		}
	}
	if (brief)
		fprintf(printer->out, MARK_BRIEF " " MARK_BRIEF_MEANING "%s",
			in_noise ? "    " : "\n");
	if (in_noise)
		fputs(MARK_NOISE " " MARK_NOISE_MEANING "\n", printer->out);
}

static void note_full_names(const struct printer *printer, const struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++) {
		const struct row *row = &rows->items[i];
		const struct profile_function *function = row->function;
		struct text_buffer place;

		if (row->footnote && row->key)
			printer_hanging(printer, NULL, figure_printf("#%zu ", row->footnote).text,
					row->name);
		if (!row->footnote || row->key)
			continue;
		text_buffer_open(&place);
		if (function->file)
			fprintf(place.stream, " [%s]", function->file);
		if (function->module)
			fprintf(place.stream, " in %s", function->module);
		if (function->vaddr)
			fprintf(place.stream, " at 0x%" PRIx64, function->vaddr);

		char *name = shorten_middle(row->name, FULL_NAME_WIDTH);

		printer_note(printer, "#%zu %s%s", row->footnote, name, text_buffer_close(&place));
		free(name);
		free(place.text);
	}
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

static void note_outcome(const struct printer *printer, const struct rows *rows,
			 const struct outcome *outcome)
{
	struct text_buffer list;
	uint64_t calls = 0;
	size_t functions = 0, all_functions = 0;
	bool is_unwound = outcome->offset == offsetof(struct tally, unwound);

	text_buffer_open(&list);
	for (size_t i = 0; i < rows->count; i++) {
		uint64_t count =
			rows->items[i].is_part ? 0 : outcome_calls(outcome, rows->items[i].tally);

		calls += count;
		all_functions += !rows->items[i].is_part;
		if (!count || ++functions > MOST_NAMES)
			continue;

		struct label label = row_label(&rows->items[i], NAME_WIDTH, false);

		fprintf(list.stream, "%s%" PRIu64 " of %s", functions > 1 ? ", " : "", count,
			label.name);
		if (is_unwound)
			print_unwound_time(list.stream, rows->items[i].tally);
		label_free(&label);
	}
	if (functions > MOST_NAMES)
		fprintf(list.stream, ", the rest of %zu more function%s", functions - MOST_NAMES,
			plural(functions - MOST_NAMES));
	if (is_unwound && all_functions > functions)
		fputs(". Their time is in the `self` of the caller that goes on", list.stream);
	text_buffer_close(&list);
	if (functions)
		printer_note(printer, "%" PRIu64 " call%s %s (%s): %s.", calls, plural(calls),
			     outcome->name, outcome->meaning, list.text);
	free(list.text);
}

/* What is subtracted from a caller, or from a long call, is for other probes than its own. */
static bool is_outweighed(const struct stats *wall)
{
	const uint64_t slowest_probes_ns = 50000;

	return wall->subtracted > wall->sum && wall->self == wall->total &&
	       wall->sum / wall->samples < slowest_probes_ns;
}

static void note_costly_probes(const struct printer *printer, const struct profile *profile,
			       const struct rows *rows)
{
	int wall_event = profile_find_measured(profile, "wall-ns");
	const struct row *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < rows->count; i++) {
		const struct stats *wall = rows->items[i].is_part
						   ? NULL
						   : tally_stats(rows->items[i].tally, wall_event);

		if (wall && is_outweighed(wall) && !count++)
			first = &rows->items[i];
	}
	if (!first)
		return;

	struct label label = row_label(first, LABEL_LEAST_WIDTH, false);

	if (count == 1)
		printer_note(printer,
			     "The probes cost more than the body of %s; measure a caller instead.",
			     label.name);
	else
		printer_note(
			printer,
			"The probes cost more than the body of %s and %zu more; measure callers.",
			label.name, count - 1);
	label_free(&label);
}

static void note_unmeasured(const struct printer *printer, const struct profile *profile)
{
	const char *advice = "; see `pmbpf doctor`";

	for (size_t i = 0; i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];
		char *names = caveat_unmeasured_events(profile, i);

		if (!names)
			continue;

		const char *others = names + strlen(event->name);
		char *line = alloc_printf(CAVEAT_UNMEASURED, names, event->reason, advice);

		if (!*others || text_width(line) <= USUAL_WIDTH) {
			printer_note(printer, "%s", line);
		} else {
			printer_note(printer, CAVEAT_UNMEASURED, event->name, event->reason,
				     advice);
			printer_note(printer, "For the same reason, no%s.", others + 1);
		}
		free(line);
		free(names);
		advice = "";
	}
}

static void note_further_keys(const struct printer *printer, const struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++) {
		if (rows->items[i].is_part && !rows->items[i].tally) {
			printer_note(
				printer,
				"Only the costliest keys have a row; CSV, JSON and HTML have all.");
			return;
		}
	}
}

void footnotes_of_uncalled(const struct printer *printer, const struct profile *profile)
{
	char *sentences[] = { hidden_explain_uncalled(profile), hidden_explain_unseen(profile) };

	for (size_t i = 0; i < ARRAY_SIZE(sentences); i++) {
		if (sentences[i])
			printer_note(printer, "%s", sentences[i]);
		free(sentences[i]);
	}
}

void footnotes_of_rows(const struct printer *printer, const struct profile *profile,
		       const struct rows *rows, bool all_marks, bool repeats)
{
	note_marks(printer, rows, all_marks);
	note_full_names(printer, rows);
	footnotes_of_uncalled(printer, profile);
	for (size_t i = 0; i < OUTCOME_COUNT; i++)
		note_outcome(printer, rows, &outcomes[i]);
	if (repeats)
		return;
	note_further_keys(printer, rows);
	note_costly_probes(printer, profile, rows);
	if (profile->raw)
		printer_note(printer, CAVEAT_RAW);
	note_unmeasured(printer, profile);
}

void footnotes_of_run(const struct printer *printer, const struct profile *profile,
		      const struct view_options *options)
{
	struct notes caveats = { 0 };
	char *slowdown = caveat_slowdown(profile);

	if (options->idle)
		printer_note(printer, "%s", options->idle);
	if (options->uses_tree && !options->shows_samples)
		caveats_of_paths(profile, &caveats);
	caveats_of_run(options->filters ? options->unfiltered : profile, &caveats);
	for (size_t i = 0; i < caveats.count; i++)
		printer_note(printer, "%s", caveats.lines[i]);
	if (options->uses_tree && !options->shows_samples && profile->sampling.event)
		printer_note(printer,
			     "These are the exact calls; --data sampled shows the samples.");
	for (size_t i = 0; i < profile->warnings.count; i++)
		printer_note(printer, "warning: %s", profile->warnings.lines[i]);
	if (slowdown)
		printer_note(printer, "%s", slowdown);
	free(slowdown);
	notes_free(&caveats);
}
