#include "report/text/footnotes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"
#include "report/view/notes.h"

#define FULL_NAME_WIDTH 200

static void note_marks(const struct printer *printer, const struct rows *rows, bool all_marks)
{
	bool brief = all_marks, in_noise = all_marks;

	for (size_t i = 0; i < rows->count; i++) {
		for (size_t j = 0; j < rows->columns.count; j++) {
			if (!rows->columns.items[j].block)
				continue;
			brief |= rows->items[i].cells[j].brief;
			in_noise |= rows->items[i].cells[j].in_noise;
		}
	}

	const char *both =
		MARK_BRIEF " " MARK_BRIEF_MEANING "    " MARK_NOISE " " MARK_NOISE_MEANING;

	if (brief && in_noise && text_width(both) <= printer_width(printer)) {
		printer_note(printer, "%s", both);
		return;
	}
	if (brief)
		printer_note(printer, MARK_BRIEF " " MARK_BRIEF_MEANING);
	if (in_noise)
		printer_note(printer, MARK_NOISE " " MARK_NOISE_MEANING);
}

static void note_full_names(const struct printer *printer, const struct rows *rows)
{
	char **names = alloc_zeroed(rows->count, sizeof(*names));
	size_t count = 0;

	for (size_t i = 0; i < rows->count; i++) {
		if (rows->items[i].footnote && !rows->items[i].key)
			names[count++] = alloc_string(rows->items[i].name);
	}
	shorten_names(names, count, FULL_NAME_WIDTH);
	for (size_t i = 0, next = 0; i < rows->count; i++) {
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

		char *name = names[next++];

		printer_note(printer, "#%zu %s%s", row->footnote, name, text_buffer_close(&place));
		free(name);
		free(place.text);
	}
	free(names);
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

void footnotes_of_rows(const struct printer *printer, const struct rows *rows, bool all_marks,
		       bool repeats)
{
	note_marks(printer, rows, all_marks);
	note_full_names(printer, rows);
	if (!repeats)
		note_further_keys(printer, rows);
}

void footnotes_of_run(const struct printer *printer, const struct profile *profile,
		      const struct view_options *options)
{
	struct caveats caveats;

	if (options->uses_tree && !options->shows_samples && profile->sampling.event)
		printer_note(printer,
			     "These are the exact calls; --data sampled shows the samples.");
	notes_of_report(profile, options, &caveats);
	for (size_t i = 0; i < caveats.count; i++)
		printer_note(printer, "%s", caveats.items[i].text);
	caveats_free(&caveats);
}
