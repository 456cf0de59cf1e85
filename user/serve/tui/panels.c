#include "serve/tui/panels.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/text/footnotes.h"
#include "report/text/histogram.h"
#include "report/text/outline.h"
#include "report/text/sections.h"
#include "report/text/slowest.h"
#include "report/view/caveats.h"

#define THREAD_NAME_WIDTH 27

static const char help[] =
	"Keys\n"
	"  Up Down PgUp PgDn Home End   move; j k g G do too\n"
	"  Left Right, or < >           sort by the next column, and scroll to it\n"
	"  o                            reverse the order\n"
	"  /                            filter by name or glob\n"
	"  Enter                        open a function\n"
	"  e                            the next event for its histogram\n"
	"  Esc                          go back, or clear the filter\n"
	"  i                            the last interval, or the whole run\n"
	"  v                            the list, or calls top-down, or bottom-up\n"
	"  d                            exact calls or samples, if the run has both\n"
	"  n                            warnings, and what the marks mean\n"
	"  s, or Space                  start or stop counting\n"
	"  r                            reset the figures\n"
	"  w                            save, as JSON or by the name's extension\n"
	"  Ctrl-L                       redraw\n"
	"  q                            quit\n";

/* Every column of the row, of which the list has room for only a few: a line for each group. */
static void write_figures(const struct printer *printer, const struct columns *columns,
			  const struct row *row)
{
	size_t used = 0;

	for (size_t i = 0; i < columns->count; i++) {
		const struct column *column = &columns->items[i];
		const struct cell *cell = &row->cells[i];
		struct figure figure = figure_printf("%s%s%s", cell_mark(cell),
						     column_figure(column, cell->value).text,
						     cell->brief ? MARK_BRIEF : " ");
		size_t width = text_width(column->title) + text_width(figure.text) + 3;
		bool starts_group = i == 0 || strcmp(column[-1].group, column->group) != 0;

		if (used && (starts_group || used + width > printer->width)) {
			fputc('\n', printer->out);
			used = 0;
		}
		if (starts_group && *column->group) {
			fprintf(printer->out, "%s:", column->group);
			used = text_width(column->group) + 1;
		}
		fprintf(printer->out, "%s%s %s", used ? " " : "", column->title, figure.text);
		used += width;
	}
	fputc('\n', printer->out);
}

static void write_threads(const struct printer *printer, const struct screen *screen,
			  const struct profile_function *function)
{
	struct rows threads;

	rows_of_threads(&screen->shown.profile, function, &threads);
	listing_lay_out(&threads);
	listing_sort(&threads, screen->sort_column, screen->is_reversed);

	struct column_range range =
		listing_fit(&threads.columns, screen->first_column,
			    printer->width - MIN(THREAD_NAME_WIDTH, printer->width / 2));
	char *titles = table_titles(&threads.columns, range, "thread");

	fprintf(printer->out, "\nThreads\n%s\n", titles);
	for (size_t i = 0; i < threads.count; i++) {
		char *cells = table_cells(&threads.columns, range, &threads.items[i], false);

		fprintf(printer->out, "%s%s\n", cells, threads.items[i].name);
		free(cells);
	}
	free(titles);
	rows_free(&threads);
}

static void write_exact(const struct printer *printer, const struct screen *screen,
			const struct row *row)
{
	const struct profile *profile = &screen->shown.profile;
	const struct profile_function *function = row->function;
	int event = (int)screen->histogram_event;

	if (function->file)
		printer_note(printer, "%s:%d in %s", function->file, function->line,
			     function->module);
	else
		printer_note(printer, "in %s", function->module);
	write_figures(printer, &screen->listing.columns, row);
	fputc('\n', printer->out);
	printer_note(printer, "Histogram of %s (e changes the event)", profile->events[event].name);
	histogram_write(printer, tally_stats(&function->tally, event), profile->events[event].name);
	if (function->slowest_count) {
		fputs("\nSlowest calls\n", printer->out);
		slowest_write(printer, profile, function, 0);
	}
	if (function->thread_count)
		write_threads(printer, screen, function);
}

static void write_paths(const struct printer *printer, const struct screen *screen,
			const struct row *row)
{
	struct outline outline;

	outline_build_through(&screen->grouped, row->index, screen->shown.options.event, &outline);
	write_figures(printer, &screen->listing.columns, row);
	fputs("\nThe paths through it\n", printer->out);
	outline_print(printer, &outline);
	lines_free(&outline.lines);
}

static void write_function(const struct printer *printer, const struct screen *screen)
{
	const struct row *row = listing_find(&screen->listing, screen->selected);

	if (!row) {
		printer_note(printer, "The function has not run in this time.");
		return;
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
	outline_build(&screen->shown.profile, &options, &outline);
	fputs(screen->view == VIEW_TOP_DOWN ? "Top-down\n" : "Bottom-up\n", printer->out);
	outline_print(printer, &outline);
	if (!outline.event)
		printer_note(printer,
			     "This run records no call paths; start it with --view top-down.");
	lines_free(&outline.lines);
}

static void write_notes(const struct printer *printer, const struct screen *screen)
{
	const struct profile *profile = &screen->latest;
	struct rows rows;

	fputs("Notes\n", printer->out);
	if (!screen->lists_tree) {
		rows_build(profile, "calls", false, &rows);
		footnotes_of_rows(printer, profile, &rows, true, false);
		sections_estimates(printer, &rows);
		sections_skipped(printer, profile);
		rows_free(&rows);
	}
	footnotes_of_run(printer, profile, &screen->shown.options);
	for (size_t i = 0; i < screen->shown.remarks.count; i++)
		printer_note(printer, "%s", screen->shown.remarks.lines[i]);
}

char *panel_text(const struct screen *screen, size_t width)
{
	struct text_buffer text;
	struct printer printer = { .out = text_buffer_open(&text), .width = width };

	if (screen->panel == PANEL_FUNCTION)
		write_function(&printer, screen);
	else if (screen->panel == PANEL_TREE)
		write_tree(&printer, screen);
	else if (screen->panel == PANEL_NOTES)
		write_notes(&printer, screen);
	else
		fputs(help, printer.out);
	return text_buffer_close(&text);
}
