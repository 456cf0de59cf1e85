#include "report/text/outline.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/text.h"
#include "profile/tree.h"
#include "report/text/grid.h"
#include "report/text/lines.h"
#include "report/view/figure.h"
#include "report/view/shorten.h"

#define MODULE_WIDTH 16
#define NAME_LEAST_WIDTH 24
#define CUT_MARK " +"

struct outline {
	struct grid grid;
	struct lines lines;
	const struct view_options *options;
	const char *event;
	uint64_t whole;
	bool is_exact;
};

enum part {
	PART_SELF,
	PART_TOTAL,
};

static uint64_t part_of(const struct line *line, enum part part)
{
	return part == PART_SELF ? line->self : line->total;
}

static void add_shares(struct outline *outline, const char *title, enum part part)
{
	grid_start_figures(&outline->grid, title);
	for (size_t i = 0; i < outline->lines.count; i++)
		grid_add(
			&outline->grid,
			figure_share(part_of(&outline->lines.items[i], part), outline->whole).text);
}

static bool counts_whole_things(const char *event)
{
	return strcmp(event, "samples") == 0 || strcmp(event, "calls") == 0;
}

static struct figure value_figure(const char *event, uint64_t value)
{
	return counts_whole_things(event) ? figure_calls(value)
					  : figure_of_event(event, (double)value);
}

static void add_values(struct outline *outline, const char *title, enum part part)
{
	grid_start_figures(&outline->grid, title);
	for (size_t i = 0; i < outline->lines.count; i++)
		grid_add(
			&outline->grid,
			value_figure(outline->event, part_of(&outline->lines.items[i], part)).text);
}

/* A thread has no calls, nor has a caller that --focus kept only for what it calls. */
static void add_calls(struct outline *outline)
{
	grid_start_figures(&outline->grid, "calls");
	for (size_t i = 0; i < outline->lines.count; i++) {
		uint64_t calls = outline->lines.items[i].calls;

		grid_add(&outline->grid, calls ? figure_calls(calls).text : "-");
	}
}

static void add_figures(struct outline *outline)
{
	enum view_kind view = outline->options->view;
	enum part first = view == VIEW_TOP_DOWN ? PART_TOTAL : PART_SELF;
	enum part second = view == VIEW_TOP_DOWN ? PART_SELF : PART_TOTAL;
	bool is_samples = strcmp(outline->event, "samples") == 0;

	add_shares(outline, first == PART_SELF ? "self%" : "total%", first);
	if (view != VIEW_BOTTOM_UP)
		add_shares(outline, second == PART_SELF ? "self%" : "total%", second);
	add_values(outline, is_samples ? "samples" : first == PART_SELF ? "self" : "total", first);
	if (view != VIEW_BOTTOM_UP && !is_samples)
		add_values(outline, second == PART_SELF ? "self" : "total", second);
	if (outline->is_exact && !counts_whole_things(outline->event))
		add_calls(outline);
}

static void add_modules(struct outline *outline)
{
	grid_start_text(&outline->grid, "module");
	for (size_t i = 0; i < outline->lines.count; i++) {
		const struct profile_frame *frame = outline->lines.items[i].frame;
		char *name = text_escape(frame->module ? frame_module_name(frame) : "");
		char *fitted = shorten_file(name, MODULE_WIDTH);

		grid_add(&outline->grid, fitted);
		free(fitted);
		free(name);
	}
}

/* Whether a later line hangs from the same line as this one's ancestor at that depth does. */
static bool branch_goes_on(const struct lines *lines, size_t index, size_t depth)
{
	for (size_t i = index + 1; i < lines->count; i++) {
		if (lines->items[i].depth <= depth)
			return lines->items[i].depth == depth;
	}
	return false;
}

/* Past the greatest indentation, a line states its depth instead. */
static char *draw_branches(const struct lines *lines, size_t index, size_t step, size_t most_indent)
{
	size_t depth = lines->items[index].depth, drawn = MIN(depth, most_indent / step);
	struct text_buffer branches;
	FILE *out = text_buffer_open(&branches);

	for (size_t level = 1; level < drawn; level++)
		fprintf(out, "%s%*s", branch_goes_on(lines, index, level) ? "│" : " ",
			(int)step - 1, "");
	if (drawn < depth)
		fprintf(out, " [%zu] ", depth);
	else if (depth)
		fputs(branch_goes_on(lines, index, depth) ? "├ " : "└ ", out);
	return text_buffer_close(&branches);
}

static char *label_line(const struct line *line, const char *before, size_t width)
{
	const char *after = line->is_cut ? CUT_MARK : "";
	char *name = text_escape(line->frame->name ? line->frame->name : "");
	char *fitted = shorten_name(name, width - text_width(before) - strlen(after));
	char *label = alloc_printf("%s%s%s", before, fitted, after);

	free(fitted);
	free(name);
	return label;
}

static const char *names_title(const struct view_options *options)
{
	static const char *const flat[] = {
		[BY_FUNCTION] = "function",
		[BY_THREAD] = "thread, function",
		[BY_PROCESS] = "process, function",
		[BY_MODULE] = "module, function",
	};
	bool by_module = options->by == BY_MODULE;

	if (options->view == VIEW_TOP_DOWN)
		return by_module ? "module, then callees" : "function, then callees";
	if (options->view == VIEW_BOTTOM_UP)
		return by_module ? "module, then callers" : "function, then callers";
	return flat[options->by];
}

static void add_names(struct outline *outline, size_t width)
{
	size_t most_indent = MAX(width - NAME_LEAST_WIDTH, 2), depth = 0;

	for (size_t i = 0; i < outline->lines.count; i++)
		depth = MAX(depth, outline->lines.items[i].depth);
	grid_start_text(&outline->grid, names_title(outline->options));
	for (size_t i = 0; i < outline->lines.count; i++) {
		const struct line *line = &outline->lines.items[i];
		char *before =
			outline->options->view == VIEW_FLAT
				? alloc_string(line->depth ? "  " : "")
				: draw_branches(&outline->lines, i,
						2 * depth <= most_indent ? 2 : 1, most_indent);
		char *label = label_line(line, before, width);

		grid_add(&outline->grid, label);
		free(label);
		free(before);
	}
}

static void print_lines(struct outline *outline, const struct page *page)
{
	add_figures(outline);

	size_t after_figures = outline->grid.count;

	if (outline->options->by != BY_MODULE) {
		add_modules(outline);
		if (grid_room(&outline->grid, page, 0) < NAME_LEAST_WIDTH)
			grid_drop_last(&outline->grid);
	}
	add_names(outline, grid_room(&outline->grid, page, NAME_LEAST_WIDTH));
	grid_move_last(&outline->grid, after_figures);
	grid_print(&outline->grid, page);
}

static void note_whole(const struct outline *outline, const struct page *page)
{
	const struct view_options *options = outline->options;
	struct figure whole = value_figure(outline->event, outline->whole);
	const char *of = counts_whole_things(outline->event) ? "" : " of";

	if (!options->filters) {
		if (strcmp(outline->event, "samples") != 0)
			page_note(page, "100%% is %s%s %s.", whole.text, of, outline->event);
		return;
	}

	const struct profile_tree *all = view_tree(options->unfiltered, options);
	uint64_t before = tree_total(all, view_metric(all, options));

	if (before == outline->whole)
		page_note(page, "100%% is %s%s %s, after %s.", whole.text, of, outline->event,
			  options->filters);
	else
		page_note(page, "100%% is %s%s %s: the %s of %s that is left after %s.", whole.text,
			  of, outline->event, figure_share(outline->whole, before).text,
			  value_figure(outline->event, before).text, options->filters);
}

static void note_cuts(const struct outline *outline, const struct page *page)
{
	if (!outline->lines.is_cut)
		return;
	if (outline->options->view != VIEW_FLAT)
		page_note(page,
			  "The smallest and deepest paths are left out, as after each%s; "
			  "--focus NAME shows more of one.",
			  CUT_MARK);
	else
		page_note(page, "The smallest rows are left out; --format csv lists them all.");
}

void outline_write(const struct page *page, const struct profile *profile,
		   const struct view_options *options)
{
	const struct profile_tree *tree = view_tree(profile, options);

	if (!tree->metric_count)
		return;

	size_t metric = view_metric(tree, options);
	struct outline outline = {
		.options = options,
		.event = tree->metrics[metric],
		.whole = tree_total(tree, metric),
		.is_exact = tree_counts_calls(tree, 0),
	};

	if (options->view == VIEW_FLAT)
		lines_flat(tree, metric, options->by, &outline.lines);
	else
		lines_nested(tree, metric, options->by, options->view, &outline.lines);
	if (outline.lines.count) {
		print_lines(&outline, page);
		fputc('\n', page->out);
		note_whole(&outline, page);
		note_cuts(&outline, page);
	} else if (options->filters && view_tree(options->unfiltered, options)->path_count) {
		page_note(page, "Nothing is left after %s.", options->filters);
	} else {
		page_note(page,
			  outline.is_exact ? "No call was recorded." : "No sample was taken.");
	}
	lines_free(&outline.lines);
}
