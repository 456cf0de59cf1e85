#include "report/text/outline.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"
#include "report/text/grid.h"
#include "report/view/columns.h"
#include "report/view/frames.h"

#define MODULE_WIDTH 16
#define NAME_LEAST_WIDTH 24
#define NAME_WIDTH_BESIDE_LINE 36
#define PLACE_WIDTH 32
#define PRUNED_MARK " +"

/* Top-down, the total comes first. Bottom-up, it is the same as self. */
static void add_figures(struct grid *grid, const struct outline *outline, size_t row)
{
	const struct line *line = &outline->lines.items[row];
	const struct {
		const char *title, *share_title;
		uint64_t value;
	} parts[] = {
		{ outline->is_exact ? EXCL_TITLE : "self",
		  outline->is_exact ? EXCL_TITLE "%" : "self%", line->self },
		{ "total", "total%", line->total },
	};
	size_t first = outline->options.view == VIEW_TOP_DOWN;
	size_t count = outline->options.view == VIEW_BOTTOM_UP ? 1 : 2;
	bool is_samples = strcmp(outline->event, "samples") == 0;

	for (size_t i = 0; i < count; i++)
		grid_add(grid, row, parts[i ^ first].share_title,
			 figure_share(parts[i ^ first].value, outline->whole));
	for (size_t i = 0; i < (is_samples ? 1 : count); i++)
		grid_add(grid, row, is_samples ? "samples" : parts[i ^ first].title,
			 figure_of_metric(outline->event, parts[i ^ first].value));
	/* A thread has no calls, nor has a caller that --focus kept only for what it calls. */
	if (outline->is_exact && !metric_counts_things(outline->event))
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

static char *label_line(const struct line *line, const char *before, bool with_place, size_t width)
{
	const char *after = line->is_pruned ? PRUNED_MARK : "";
	char *fitted =
		frame_label(line->frame, with_place, width - text_width(before) - strlen(after));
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
	if (options->by == BY_LINE)
		return figure_printf("function");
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
			      label_line(&lines->items[i], before,
					 outline->options.view != VIEW_FLAT, width));
		free(before);
	}
}

/* A wide terminal's further room goes mostly to the names. */
static size_t widened(const struct printer *printer, size_t width)
{
	return width + (MAX(printer->width, USUAL_WIDTH) - USUAL_WIDTH) / 5;
}

static char *label_place(const struct printer *printer, const struct profile_frame *frame)
{
	char *place = frame_fit_place(
		frame, MIN(widened(printer, PLACE_WIDTH), printer_width(printer) / 3));

	return place ? place : alloc_string(NO_FIGURE.text);
}

static void print_states(const struct printer *printer, const struct outline *outline)
{
	struct grid grid = { 0 };

	for (size_t i = 0; i < outline->state_count; i++) {
		const struct thread_state *state = &outline->states[i];

		grid_add(&grid, i, "share", figure_share(state->ns, outline->whole));
		grid_add(&grid, i, "time", figure_duration((double)state->ns));
		grid_add_text(&grid, i, "the threads' state", text_escape(state->name));
	}
	grid_print(&grid, printer);
	fputs(outline->state_count ? "\n" : "", printer->out);
}

static void print_lines(const struct printer *printer, const struct outline *outline)
{
	bool has_modules = outline->options.by != BY_MODULE;
	struct grid grid = { 0 };

	for (size_t i = 0; i < outline->lines.count; i++) {
		const struct profile_frame *frame = outline->lines.items[i].frame;

		add_figures(&grid, outline, i);
		if (outline->options.by == BY_LINE && outline->options.view == VIEW_FLAT)
			grid_add_text(&grid, i, "line", label_place(printer, frame));
		if (has_modules)
			grid_add_text(&grid, i, "module",
				      shorten_file(frame->module ? frame_module_name(frame) : "",
						   widened(printer, MODULE_WIDTH)));
	}

	size_t after_figures = grid.count - has_modules;

	/* A line's file says more than its module, and takes room from the function. */
	if (has_modules &&
	    grid_room(&grid, printer, 0) <
		    (outline->options.by == BY_LINE ? NAME_WIDTH_BESIDE_LINE : NAME_LEAST_WIDTH))
		grid_drop_last(&grid);
	add_names(&grid, outline, grid_room(&grid, printer, NAME_LEAST_WIDTH));
	grid_move_last(&grid, after_figures);
	grid_print(&grid, printer);
	fputc('\n', printer->out);
}

static void note_whole(const struct printer *printer, const struct outline *outline)
{
	const char *event = outline->event;

	if (outline->options.filters || strcmp(event, "samples") != 0)
		printer_note(printer, "100%% is %s%s %s.",
			     figure_of_metric(event, outline->whole).text,
			     metric_counts_things(event) ? "" : " of", event);
}

static void note_omitted_groups(const struct printer *printer, const struct outline *outline)
{
	const struct lines *lines = &outline->lines;

	printer_note(printer, "%zu more group%s, with %s in all, %s left out%s.",
		     lines->omitted_groups, plural(lines->omitted_groups),
		     figure_share(lines->omitted_value, outline->whole).text,
		     lines->omitted_groups == 1 ? "is" : "are",
		     outline->options.by == BY_CMDLINE || outline->options.by == BY_PROCESS
			     ? "; --by comm adds up the processes of one name"
			     : "");
}

void outline_print(const struct printer *printer, const struct outline *outline)
{
	if (outline->lines.count) {
		print_states(printer, outline);
		print_lines(printer, outline);
		if (outline->is_exact)
			printer_note(printer, EXCL_LEGEND);
		note_whole(printer, outline);
		if (outline->lines.omitted_groups)
			note_omitted_groups(printer, outline);
	}
	if (outline->lines.count && outline->lines.is_pruned)
		printer_note(
			printer,
			outline->options.view == VIEW_FLAT
				? "The smallest rows are left out; --format csv lists them all."
				: "The smallest and deepest paths are left out, as after "
				  "each" PRUNED_MARK "; --focus NAME shows more of one.");
}
