/* The pages that take the list's place, made of the report's own views. */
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
#include "serve/tui/scene.h"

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

static void write_right(const struct page *page, const char *text, size_t width)
{
	page_repeat(page, " ", width - text_width(text));
	fprintf(page->out, "%s ", text);
}

/* Every column of the row, of which the list has room for only a few: a line for each group. */
static void write_figures(const struct page *page, const struct listing *listing,
			  const struct listing_row *row)
{
	size_t used = 0;

	for (size_t i = 0; i < listing->column_count; i++) {
		const struct listing_column *column = &listing->columns[i];
		struct figure figure = listing_cell_text(&row->cells[i]);
		size_t width = text_width(column->title) + text_width(figure.text) + 3;
		bool starts_group = i == 0 || !listing_same_group(listing, i - 1, i);

		if (used && (starts_group || used + width > page->width)) {
			fputc('\n', page->out);
			used = 0;
		}
		if (starts_group && column->group) {
			fprintf(page->out, "%s:", column->group);
			used = text_width(column->group) + 1;
		}
		fprintf(page->out, "%s%s %s", used ? " " : "", column->title, figure.text);
		used += width;
	}
	fputc('\n', page->out);
}

static void write_threads(const struct page *page, const struct scene *scene,
			  const struct profile_function *function)
{
	struct listing threads;

	listing_of_threads(&scene->shown.profile, function, &threads);
	listing_sort(&threads, scene->sort_column, scene->is_reversed);

	size_t room = page->width - MIN(THREAD_NAME_WIDTH, page->width / 2);
	size_t first = MIN(scene->first_column, threads.column_count);
	size_t end = listing_columns_end(&threads, first, room);

	fputs("\nThreads\n", page->out);
	for (size_t i = first; i < end; i++) {
		write_right(page, threads.columns[i].title, threads.columns[i].width - 1);
		fputc(' ', page->out);
	}
	fputs("thread\n", page->out);
	for (size_t row = 0; row < threads.row_count; row++) {
		for (size_t i = first; i < end; i++)
			write_right(page, listing_cell_text(&threads.rows[row].cells[i]).text,
				    threads.columns[i].width);
		fprintf(page->out, "%s\n", threads.rows[row].name);
	}
	listing_free(&threads);
}

static void write_exact(const struct page *page, const struct scene *scene,
			const struct listing_row *row)
{
	const struct profile *profile = &scene->shown.profile;
	const struct profile_function *function = &profile->functions[row->index];
	int event = (int)scene->histogram_event;

	if (function->file)
		page_note(page, "%s:%d in %s", function->file, function->line, function->module);
	else
		page_note(page, "in %s", function->module);
	write_figures(page, &scene->listing, row);
	fputc('\n', page->out);
	page_note(page, "Histogram of %s (e changes the event)", profile->events[event].name);
	histogram_write(page, tally_stats(&function->tally, event), profile->events[event].name);
	if (function->slowest_count) {
		fputs("\nSlowest calls\n", page->out);
		slowest_write(page, profile, function, 0);
	}
	if (function->thread_count)
		write_threads(page, scene, function);
}

static void write_paths(const struct page *page, const struct scene *scene,
			const struct listing_row *row)
{
	const struct profile_tree *tree = &scene->grouped;
	uint8_t *marks = alloc_zeroed(tree->frame_count, sizeof(*marks));
	struct view_options options = scene->shown.options;
	struct profile focused = scene->shown.profile;
	struct profile_tree *paths =
		options.shows_samples ? &focused.sampling.tree : &focused.calls;

	write_figures(page, &scene->listing, row);
	marks[row->index] = MARK_FOCUS;
	tree_filter(tree, marks, true, paths);
	options.view = VIEW_TOP_DOWN;
	options.by = BY_FUNCTION;
	options.filters = NULL;
	fputs("\nThe paths through it\n", page->out);
	outline_write(page, &focused, &options);
	profile_tree_free(paths);
	free(marks);
}

static void write_function(const struct page *page, const struct scene *scene)
{
	const struct listing_row *row = listing_find(&scene->listing, scene->selected);

	if (!row) {
		page_note(page, "The function has not run in this time.");
		return;
	}
	page_note(page, "%s%s", row->name, row->place);
	if (scene->lists_tree)
		write_paths(page, scene, row);
	else
		write_exact(page, scene, row);
}

static void write_tree(const struct page *page, const struct scene *scene)
{
	struct view_options options = scene->shown.options;

	options.view = scene->view;
	options.uses_tree = true;
	fputs(scene->view == VIEW_TOP_DOWN ? "Top-down\n" : "Bottom-up\n", page->out);
	if (view_tree(&scene->shown.profile, &options)->metric_count)
		outline_write(page, &scene->shown.profile, &options);
	else
		page_note(page, "This run records no call paths; start it with --view top-down.");
}

static void write_notes(const struct page *page, const struct scene *scene)
{
	const struct profile *profile = &scene->latest;
	struct rows rows;

	fputs("Notes\n", page->out);
	if (!scene->lists_tree) {
		rows_build(profile, SORT_BY_CALLS, false, &rows);
		footnotes_of_rows(page, profile, &rows, (struct flags_used){ true, true }, false);
		sections_estimates(page, &rows);
		sections_skipped(page, profile);
		rows_free(&rows);
	}
	footnotes_of_run(page, profile, &scene->shown.options);
	for (size_t i = 0; i < scene->shown.remarks.count; i++)
		page_note(page, "%s", scene->shown.remarks.lines[i]);
}

char *scene_sheet_text(const struct scene *scene, size_t width)
{
	struct text_buffer text;
	struct page page = { .out = text_buffer_open(&text), .width = width };

	if (scene->sheet == SHEET_FUNCTION)
		write_function(&page, scene);
	else if (scene->sheet == SHEET_TREE)
		write_tree(&page, scene);
	else if (scene->sheet == SHEET_NOTES)
		write_notes(&page, scene);
	else
		fputs(help, page.out);
	return text_buffer_close(&text);
}
