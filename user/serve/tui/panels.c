#include "serve/tui/panels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"
#include "report/text/annotation.h"
#include "report/text/footnotes.h"
#include "report/text/histogram.h"
#include "report/text/outline.h"
#include "report/text/sections.h"
#include "report/text/slowest.h"
#include "report/view/caveats.h"
#include "report/view/key_rows.h"

static const char help[] =
	"Keys\n"
	"  Up Down PgUp PgDn Home End   move; j k g G do too\n"
	"  Left Right, or < >           sort by the next column, even one out of sight\n"
	"  o                            reverse the order\n"
	"  /                            filter functions and keys by name or glob\n"
	"  Enter                        open a function or a key\n"
	"  e                            the next event for its histogram\n"
	"  Esc                          go back, or clear the filter\n"
	"  i                            the last interval, or the whole run\n"
	"  v                            the list, or calls top-down, or bottom-up\n"
	"  d                            exact calls or samples, if the run has both\n"
	"  l  I  a                      samples by line; inlined functions; the source\n"
	"  n                            warnings, and what the marks and titles mean\n"
	"  s, or Space                  start or stop counting\n"
	"  r                            reset the figures\n"
	"  w                            save, as JSON or by the name's extension\n"
	"  Ctrl-L                       redraw\n"
	"  q                            quit\n";

/* Every column of the row, of which the list has room for only a few: a line for each group. */
static void write_figures(const struct printer *printer, const struct columns *columns,
			  const struct row *row)
{
	const char *heading = "";
	bool exceeds_the_run = false;
	size_t used = 0;

	for (size_t i = 0; i < columns->count; i++) {
		const struct column *column = &columns->items[i];
		const struct cell *cell = &row->cells[i];
		struct figure figure =
			figure_printf("%s%s%s", cell_mark(cell), column_figure(column, cell).text,
				      cell->brief ? MARK_BRIEF : " ");
		size_t width = text_width(column->title) + text_width(figure.text) + 3;
		bool starts_group =
			column->kind != COLUMN_CALLS && strcmp(heading, column->heading) != 0;

		if (used && (starts_group || used + width > printer->width)) {
			fputc('\n', printer->out);
			used = 0;
		}
		heading = starts_group ? column->heading : heading;
		if (starts_group && *heading) {
			fprintf(printer->out, "%s:", heading);
			used = text_width(heading) + 1;
		}
		fprintf(printer->out, "%s%s %s", used ? " " : "", column->title, figure.text);
		used += width;
		exceeds_the_run |= column->kind == COLUMN_SHARE && cell->value > 1;
	}
	fputc('\n', printer->out);
	if (exceeds_the_run)
		printer_note(printer, "%s", SHARE_LEGEND);
}

/* Frees the rows. */
static void write_parts(const struct printer *printer, const struct screen *screen,
			const char *heading, const char *title, struct rows *parts)
{
	rows_drop_repeats(parts, true);
	listing_sort(parts, screen->sort_column, screen->is_reversed);
	listing_lay_out(parts, screen->sort_column, printer->width, label_widths_of(parts).name);

	char *headings = table_headings(&parts->columns, LISTING_BLOCK);
	char *titles = table_titles(&parts->columns, LISTING_BLOCK, title);

	fprintf(printer->out, "\n%s\n%s\n%s\n", heading, headings, titles);
	for (size_t i = 0; i < parts->count; i++) {
		char *cells = table_cells(&parts->columns, LISTING_BLOCK, &parts->items[i], false);

		fprintf(printer->out, "%s%s\n", cells, parts->items[i].name);
		free(cells);
	}
	free(titles);
	free(headings);
	rows_free(parts);
}

/* For a key's row, those with that key. */
static void write_slowest(const struct printer *printer, const struct profile *profile,
			  const struct row *row)
{
	struct profile_function chosen = *row->function;

	chosen.slowest = NULL;
	chosen.slowest_count = 0;
	for (size_t i = 0; i < row->function->slowest_count; i++) {
		const struct profile_call *call = &row->function->slowest[i];

		if (!row->key || (call->key && strcmp(call->key, row->key->key) == 0))
			*ARRAY_APPEND(chosen.slowest, chosen.slowest_count) = *call;
	}
	if (chosen.slowest_count) {
		size_t most = MIN(chosen.slowest_count,
				  profile->slower_than_ns ? USUAL_SLOW_CALLS : SIZE_MAX);

		fputs("\nSlowest calls\n", printer->out);
		slowest_write(printer, profile, &chosen, most);
		if (most < chosen.slowest_count)
			printer_note(printer, "And %zu more, which w saves.",
				     chosen.slowest_count - most);
	}
	free(chosen.slowest);
}

static void write_histogram(const struct printer *printer, const struct screen *screen,
			    const struct row *row)
{
	const char *event = screen->shown.profile.events[screen->histogram_event].name;

	fputc('\n', printer->out);
	printer_note(printer, "Histogram of %s (e changes the event)", event);
	histogram_write(printer, tally_stats(row->tally, (int)screen->histogram_event), event);
}

static void write_exact(const struct printer *printer, const struct screen *screen,
			const struct row *row)
{
	const struct profile *profile = &screen->shown.profile;
	const struct profile_function *function = row->function;
	/* Whoever asked for the inside of slow calls opens a function to see that. */
	bool calls_come_first = function->slowest_count &&
				(function->slowest->why.is_known || function->slowest->value_count);
	struct rows parts;

	if (row->key)
		printer_note(printer, "a key of %s", brief_name(function->name).text);
	else if (function->file)
		printer_note(printer, "%s:%d in %s", function->file, function->line,
			     function->module);
	else
		printer_note(printer, "in %s", function->module);
	if (function->conditions.count && !row->key)
		printer_note(printer, "%" PRIu64 " call%s filtered out", function->filtered,
			     plural(function->filtered));
	write_figures(printer, &screen->listing.columns, row);
	if (calls_come_first)
		write_slowest(printer, profile, row);
	write_histogram(printer, screen, row);
	if (!calls_come_first)
		write_slowest(printer, profile, row);
	if (function->thread_count && !row->key) {
		rows_start(profile, &screen->shown.options, &parts);
		rows_add_threads(&parts, function);
		write_parts(printer, screen, "Threads", "thread", &parts);
	}
	if (function->key_count && !row->key) {
		rows_start(profile, &screen->shown.options, &parts);
		key_rows_add_all(&parts, function);
		write_parts(printer, screen, "Keys", "key", &parts);
	}
}

static void write_paths(const struct printer *printer, const struct screen *screen,
			const struct row *row)
{
	struct outline outline;

	outline_build_through(&screen->grouped, row->index, screen->shown.options.event, &outline);
	write_figures(printer, &screen->listing.columns, row);
	fputs("\nThe paths through it\n", printer->out);
	outline_print(printer, &outline);
	outline_free(&outline);
}

static void write_function(const struct printer *printer, const struct screen *screen)
{
	const struct row *row = listing_find(&screen->listing, screen->selected);

	if (!row) {
		printer_note(printer, "The function has not run in this time.");
		return;
	}
	/* The keys that share a row are listed with their function. */
	if (row->is_part && !row->key) {
		while (row->is_part)
			row--;
	}
	printer_note(printer, "%s%s", row->name, row->qualifier);
	if (screen->lists_tree)
		write_paths(printer, screen, row);
	else
		write_exact(printer, screen, row);
}

static void write_tree(const struct printer *printer, const struct screen *screen)
{
	struct view_options options = screen->shown.options;
	struct outline outline;

	options.view = screen->view;
	options.width = printer->width;
	outline_build(&screen->shown.profile, &options, &outline);
	fputs(screen->view == VIEW_TOP_DOWN ? "Top-down\n" : "Bottom-up\n", printer->out);
	outline_print(printer, &outline);
	if (!outline.event)
		printer_note(printer,
			     "This run records no call paths; start it with --view top-down.");
	else if (!outline.lines.count)
		printer_note(printer, "There is nothing to show; n tells why.");
	outline_free(&outline);
}

static void write_notes(const struct printer *printer, const struct screen *screen)
{
	struct profile profile = screen->shown.profile;
	struct rows rows;

	/* An interval has only the new ones. */
	profile.warnings = screen->latest.warnings;
	fputs("Notes\n", printer->out);
	if (!screen->lists_tree) {
		rows_build(&profile, &(struct view_options){ .event = "calls" }, &rows);
		table_explain(printer, &rows, true);
		footnotes_of_rows(printer, &rows, true, false);
		sections_estimates(printer, &rows);
		rows_free(&rows);
	} else if (!screen->shown.options.shows_samples) {
		printer_note(printer, EXCL_LEGEND);
	}
	footnotes_of_run(printer, &profile, &screen->shown.options);
}

char *panel_text(const struct screen *screen, size_t width)
{
	struct text_buffer text;
	struct printer printer = { .out = text_buffer_open(&text), .width = width };

	if (screen->panel == PANEL_FUNCTION)
		write_function(&printer, screen);
	else if (screen->panel == PANEL_TREE)
		write_tree(&printer, screen);
	else if (screen->panel == PANEL_SOURCE)
		annotations_print(&printer, &screen->source.options);
	else if (screen->panel == PANEL_NOTES)
		write_notes(&printer, screen);
	else
		fputs(help, printer.out);
	return text_buffer_close(&text);
}
