#include "report/text/outline.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/text/grid.h"
#include "report/view/shorten.h"

#define MODULE_WIDTH 16
#define NAME_LEAST_WIDTH 24
#define PRUNED_MARK " +"

static bool counts_whole_things(const char *event)
{
	return strcmp(event, "samples") == 0 || strcmp(event, "calls") == 0;
}

static struct figure value_figure(const char *event, uint64_t value)
{
	return counts_whole_things(event) ? figure_calls(value)
					  : figure_of_event(event, (double)value);
}

/* Top-down, the total comes first. Bottom-up, it is the same as self. */
static void add_figures(struct grid *grid, const struct outline *outline, size_t row)
{
	const struct line *line = &outline->lines.items[row];
	const struct {
		const char *title, *share_title;
		uint64_t value;
	} parts[] = { { "self", "self%", line->self }, { "total", "total%", line->total } };
	size_t first = outline->options.view == VIEW_TOP_DOWN;
	size_t count = outline->options.view == VIEW_BOTTOM_UP ? 1 : 2;
	bool is_samples = strcmp(outline->event, "samples") == 0;

	for (size_t i = 0; i < count; i++)
		grid_add(grid, row, parts[i ^ first].share_title,
			 figure_share(parts[i ^ first].value, outline->whole));
	for (size_t i = 0; i < (is_samples ? 1 : count); i++)
		grid_add(grid, row, is_samples ? "samples" : parts[i ^ first].title,
			 value_figure(outline->event, parts[i ^ first].value));
	/* A thread has no calls, nor has a caller that --focus kept only for what it calls. */
	if (outline->is_exact && !counts_whole_things(outline->event))
		grid_add(grid, row, "calls", line->calls ? figure_calls(line->calls) : NO_FIGURE);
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
	const char *after = line->is_pruned ? PRUNED_MARK : "";
	const char *name = or_empty(line->frame->name);
	char *fitted = shorten_name(name, width - text_width(before) - strlen(after));
	char *label = alloc_printf("%s%s%s", before, fitted, after);

	free(fitted);
	return label;
}

static struct figure names_title(const struct view_options *options)
{
	if (options->view != VIEW_FLAT)
		return figure_printf("%s, then %s",
				     options->by == BY_MODULE ? "module" : "function",
				     options->view == VIEW_TOP_DOWN ? "callees" : "callers");
	return figure_printf("%s%s", grouping_names[options->by],
			     options->by == BY_FUNCTION ? "" : ", function");
}

static void add_names(struct grid *grid, const struct outline *outline, size_t width)
{
	const struct lines *lines = &outline->lines;
	size_t most_indent = MAX(width - NAME_LEAST_WIDTH, 2), depth = 0;

	for (size_t i = 0; i < lines->count; i++)
		depth = MAX(depth, lines->items[i].depth);
	for (size_t i = 0; i < lines->count; i++) {
		char *before = outline->options.view == VIEW_FLAT
				       ? alloc_string(lines->items[i].depth ? "  " : "")
				       : draw_branches(lines, i, 2 * depth <= most_indent ? 2 : 1,
						       most_indent);

		grid_add_text(grid, i, names_title(&outline->options).text,
			      label_line(&lines->items[i], before, width));
		free(before);
	}
}

static void print_lines(const struct printer *printer, const struct outline *outline)
{
	bool has_modules = outline->options.by != BY_MODULE;
	struct grid grid = { 0 };

	for (size_t i = 0; i < outline->lines.count; i++) {
		const struct profile_frame *frame = outline->lines.items[i].frame;

		add_figures(&grid, outline, i);
		if (has_modules)
			grid_add_text(&grid, i, "module",
				      shorten_file(frame->module ? frame_module_name(frame) : "",
						   MODULE_WIDTH));
	}

	size_t after_figures = grid.count - has_modules;

	if (has_modules && grid_room(&grid, printer, 0) < NAME_LEAST_WIDTH)
		grid_drop_last(&grid);
	add_names(&grid, outline, grid_room(&grid, printer, NAME_LEAST_WIDTH));
	grid_move_last(&grid, after_figures);
	grid_print(&grid, printer);
	fputc('\n', printer->out);
}

static void note_whole(const struct printer *printer, const struct outline *outline)
{
	const char *event = outline->event, *filters = outline->options.filters;
	const char *of = counts_whole_things(event) ? "" : " of";
	struct figure whole = value_figure(event, outline->whole);
	uint64_t before = outline->unfiltered_whole;

	if (before != outline->whole)
		printer_note(printer, "100%% is %s%s %s: the %s of %s that is left after %s.",
			     whole.text, of, event, figure_share(outline->whole, before).text,
			     value_figure(event, before).text, filters);
	else if (filters)
		printer_note(printer, "100%% is %s%s %s, after %s.", whole.text, of, event,
			     filters);
	else if (strcmp(event, "samples") != 0)
		printer_note(printer, "100%% is %s%s %s.", whole.text, of, event);
}

void outline_print(const struct printer *printer, const struct outline *outline)
{
	if (outline->lines.count) {
		print_lines(printer, outline);
		note_whole(printer, outline);
	} else if (outline->options.filters && outline->has_unfiltered_paths) {
		printer_note(printer, "Nothing is left after %s.", outline->options.filters);
	} else if (outline->event) {
		printer_note(printer,
			     outline->is_exact ? "No call was recorded." : "No sample was taken.");
	}
	if (outline->lines.count && outline->lines.is_pruned)
		printer_note(
			printer,
			outline->options.view == VIEW_FLAT
				? "The smallest rows are left out; --format csv lists them all."
				: "The smallest and deepest paths are left out, as after "
				  "each" PRUNED_MARK "; --focus NAME shows more of one.");
}
