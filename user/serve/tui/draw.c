/* Lays the scene out: two lines of heading, the list or a sheet, and a last line for the keys. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/view/page.h"
#include "report/view/shorten.h"
#include "serve/tui/scene.h"
#include "serve/tui/terminal.h"

#define HEADING_LINES 2
#define TITLE_LINES 2
/* A lower window shows only the list's titles and rows. */
#define LEAST_LINES_FOR_HEADING 7
#define LEAST_SHORTENED_WIDTH 4

/* A band of the window's lines. */
struct area {
	size_t top, lines, columns;
};

/* Writes a line from left to right. */
struct pen {
	size_t line, column;
};

static void put(struct pen *pen, enum ink ink, const char *text)
{
	terminal_put(pen->line, pen->column, ink, text);
	pen->column += text_width(text);
}

/* Frees the text. */
static void put_owned(struct pen *pen, enum ink ink, char *text)
{
	put(pen, ink, text);
	free(text);
}

static void pad_to(struct pen *pen, enum ink ink, size_t column)
{
	if (column > pen->column)
		put_owned(pen, ink, alloc_printf("%*s", (int)(column - pen->column), ""));
}

static size_t room_after(size_t used, size_t columns)
{
	return columns > used + LEAST_SHORTENED_WIDTH ? columns - used : LEAST_SHORTENED_WIDTH;
}

static char *describe_target(const struct profile *profile)
{
	struct text_buffer text;
	FILE *out = text_buffer_open(&text);

	if (profile->cgroup)
		text_print(out, profile->cgroup);
	for (size_t i = 0; !profile->cgroup && i < profile->command_count; i++) {
		fputs(i ? " " : "", out);
		text_print(out, profile->command[i]);
	}
	if (!profile->cgroup && !profile->command_count)
		fputs("pmbpf", out);
	if (profile->pid_count > 1)
		fprintf(out, " (%zu processes)", profile->pid_count);
	else if (profile->pid > 0)
		fprintf(out, " (pid %d)", profile->pid);
	return text_buffer_close(&text);
}

static void draw_target(const struct scene *scene, size_t columns)
{
	const struct profile *profile = &scene->latest;
	char *target = describe_target(profile);
	struct pen pen = { 0, 0 };

	if (profile->is_stopped)
		put(&pen, INK_ALERT, "STOPPED  ");
	else
		put(&pen, INK_PLAIN, "counting  ");
	put_owned(&pen, INK_BOLD, shorten_middle(target, room_after(pen.column, columns)));
	free(target);
}

static char *describe_span(const struct scene *scene)
{
	const struct profile *profile = &scene->shown.profile;

	if (scene->shows_interval) {
		uint64_t from_ns = MAX(profile->interval_start_ns, profile->counted_from_ns);

		return alloc_printf("last %s",
				    figure_duration((double)(profile->elapsed_ns - from_ns)).text);
	}

	return alloc_printf("%s %s", figure_duration((double)profile_counted_ns(profile)).text,
			    profile->resets ? "since the reset" : "in all");
}

static char *describe_order(const struct scene *scene)
{
	const struct listing *listing = &scene->listing;
	bool by_name = scene->sort_column >= listing->column_count;

	return alloc_printf(", by %s%s",
			    by_name ? "name" : listing->columns[scene->sort_column].title,
			    scene->is_reversed ? " reversed" : "");
}

static void draw_state(const struct scene *scene)
{
	const struct profile *profile = &scene->latest;
	size_t warnings = profile->warnings.count + scene->shown.remarks.count;
	struct pen pen = { 1, 0 };

	put_owned(&pen, INK_PLAIN, describe_span(scene));
	if (scene->shown.options.shows_samples)
		put(&pen, INK_PLAIN, ", sampled");
	if (scene->sheet == SHEET_LIST)
		put_owned(&pen, INK_PLAIN, describe_order(scene));
	if (scene->sheet == SHEET_LIST && *scene->filter) {
		put(&pen, INK_PLAIN, ", filter: ");
		put_owned(&pen, INK_BOLD, text_escape(scene->filter));
	}
	if (profile->overhead.is_known)
		put_owned(&pen, INK_PLAIN,
			  alloc_printf(", slowdown about %s",
				       figure_percent(profile->overhead.slowdown).text));
	else if (profile->overhead.probes_ns)
		put(&pen, INK_ALERT, ", slowdown too large to tell");
	if (scene->shown.options.filters) {
		put(&pen, INK_PLAIN, ", ");
		put_owned(&pen, INK_PLAIN, text_escape(scene->shown.options.filters));
	}
	if (warnings) {
		put(&pen, INK_PLAIN, ", ");
		put_owned(&pen, INK_ALERT,
			  alloc_printf("%zu warning%s (n)", warnings, plural(warnings)));
	}
}

/* Scrolls sideways to the sorted column. The names get what they need, up to half the window. */
static size_t choose_columns(struct scene *scene, size_t columns)
{
	const struct listing *listing = &scene->listing;
	size_t name_width = strlen("function");

	for (size_t i = 0; i < listing->row_count; i++)
		name_width = MAX(name_width, text_width(listing->rows[i].name) +
						     text_width(listing->rows[i].place));

	size_t room = columns - MIN(name_width, columns / 2), *first = &scene->first_column;

	if (scene->sort_column >= listing->column_count)
		*first = 0;
	else if (*first > scene->sort_column)
		*first = scene->sort_column;
	while (scene->sort_column < listing->column_count &&
	       listing_columns_end(listing, *first, room) <= scene->sort_column)
		++*first;
	while (*first && listing_columns_end(listing, *first - 1, room) == listing->column_count)
		--*first;
	return listing_columns_end(listing, *first, room);
}

static void draw_groups(const struct scene *scene, size_t line, size_t end)
{
	const struct listing_column *columns = scene->listing.columns;

	for (size_t i = scene->first_column, left = 0, next; i < end; i = next) {
		size_t width = columns[i].width + 1;

		for (next = i + 1; next < end && listing_same_group(&scene->listing, i, next);
		     next++)
			width += columns[next].width + 1;
		if (columns[i].group && text_width(columns[i].group) < width) {
			struct pen pen = { line, left };

			put(&pen, INK_DIM, columns[i].group);
			put(&pen, INK_DIM, " ");
			while (pen.column < left + width - 2)
				put(&pen, INK_DIM, "-");
		}
		left += width;
	}
}

static void draw_titles(const struct scene *scene, size_t line, size_t end)
{
	const struct listing *listing = &scene->listing;
	struct pen pen = { line, 0 };

	for (size_t i = scene->first_column; i < end; i++) {
		const struct listing_column *column = &listing->columns[i];

		pen.column += column->width - 1 - text_width(column->title);
		put(&pen, i == scene->sort_column ? INK_SORTED : INK_BOLD, column->title);
		put(&pen, INK_DIM, i + 1 == end && end < listing->column_count ? "> " : "  ");
	}
	put(&pen, scene->sort_column >= listing->column_count ? INK_SORTED : INK_BOLD, "function");
}

static void draw_row(const struct scene *scene, const struct listing_row *row, struct area area,
		     size_t end, bool is_selected)
{
	enum ink ink = is_selected ? INK_REVERSE : INK_PLAIN;
	struct pen pen = { area.top, 0 };

	for (size_t i = scene->first_column; i < end; i++) {
		struct figure figure = listing_cell_text(&row->cells[i]);

		pad_to(&pen, ink,
		       pen.column + scene->listing.columns[i].width - text_width(figure.text));
		put(&pen, ink, figure.text);
		put(&pen, ink, " ");
	}

	size_t room = room_after(pen.column, area.columns);

	put_owned(&pen, ink,
		  shorten_name(row->name, room_after(MIN(text_width(row->place), room / 2), room)));
	put(&pen, is_selected ? ink : INK_DIM, row->place);
	pad_to(&pen, ink, is_selected ? area.columns : 0);
}

static const char *explain_no_rows(const struct scene *scene)
{
	if (*scene->filter)
		return "No function matches; Esc clears the filter.";
	if (scene->latest.is_stopped)
		return "Nothing is counted; s starts.";
	if (scene->shows_interval)
		return "Nothing in this interval; i shows the whole run.";
	return scene->shown.options.shows_samples ? "No samples yet." : "No calls yet.";
}

static void draw_list(struct scene *scene, struct area area)
{
	const struct listing *listing = &scene->listing;
	size_t end = choose_columns(scene, area.columns), cursor = scene_cursor(scene);
	size_t titles = MIN(TITLE_LINES, area.lines / 2), lines = area.lines - titles;

	if (titles == TITLE_LINES)
		draw_groups(scene, area.top, end);
	if (titles)
		draw_titles(scene, area.top + titles - 1, end);
	area.top += titles;
	if (!listing->row_count)
		terminal_put(area.top, 0, INK_PLAIN, explain_no_rows(scene));
	scene->page_lines = lines;
	scene->first_row =
		MIN(scene->first_row, listing->row_count - MIN(lines, listing->row_count));
	scene->first_row = MIN(scene->first_row, cursor);
	if (cursor >= scene->first_row + lines)
		scene->first_row = cursor + 1 - lines;
	for (size_t i = scene->first_row; i < MIN(listing->row_count, scene->first_row + lines);
	     i++) {
		draw_row(scene, &listing->rows[i], area, end, i == cursor);
		area.top++;
	}
}

static void draw_sheet(struct scene *scene, struct area area)
{
	char *text = scene_sheet_text(scene, area.columns), *rest = text;
	size_t count = 0;

	for (const char *end = text; (end = strchr(end, '\n')); end++)
		count++;
	scene->page_lines = area.lines;
	scene->first_line = MIN(scene->first_line, count - MIN(area.lines, count));
	for (size_t i = 0; i < MIN(count, scene->first_line + area.lines); i++) {
		const char *line = strsep(&rest, "\n");

		if (i >= scene->first_line)
			terminal_put(area.top + i - scene->first_line, 0, i ? INK_PLAIN : INK_BOLD,
				     line);
	}
	free(text);
}

static void draw_prompt(const struct scene *scene, struct pen pen, size_t columns)
{
	char *typed = text_escape(scene->typed);

	put(&pen, INK_BOLD,
	    scene->prompt == PROMPT_FILTER ? "Filter: " : "Save as (Enter for a dated name): ");
	put(&pen, INK_PLAIN, text_tail(typed, room_after(pen.column + 1, columns)));
	put(&pen, INK_REVERSE, " ");
	free(typed);
}

static void draw_last_line(const struct scene *scene, size_t line, size_t columns)
{
	struct pen pen = { line, 0 };

	if (scene->prompt != PROMPT_NONE)
		draw_prompt(scene, pen, columns);
	else if (scene->message)
		put_owned(&pen, INK_ALERT, shorten_middle(scene->message, room_after(0, columns)));
	else if (scene->sheet == SHEET_LIST)
		put(&pen, INK_DIM,
		    "? help  q quit  <> sort  / filter  Enter open  s start/stop  r reset  w save");
	else
		put(&pen, INK_DIM, "? help  q quit  Esc back  s start/stop  r reset  w save");
}

void scene_draw(struct scene *scene)
{
	struct terminal_size size;

	if (!terminal_begin(&size))
		return;

	struct area area = { 0, size.lines, size.columns };
	bool has_heading = size.lines >= LEAST_LINES_FOR_HEADING;

	if (has_heading) {
		draw_target(scene, size.columns);
		draw_state(scene);
		area.top += HEADING_LINES + (scene->sheet != SHEET_LIST);
		area.lines -= area.top;
	}
	if (has_heading || scene->prompt != PROMPT_NONE || scene->message)
		draw_last_line(scene, area.top + --area.lines, size.columns);
	if (area.lines && scene->sheet == SHEET_LIST)
		draw_list(scene, area);
	else if (area.lines)
		draw_sheet(scene, area);
	terminal_end();
}
