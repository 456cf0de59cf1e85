#include "serve/tui/draw.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/str.h"
#include "core/text.h"
#include "serve/tui/panels.h"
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
struct position {
	size_t line, column;
};

static void put(struct position *at, enum attribute attribute, const char *text)
{
	terminal_put(at->line, at->column, attribute, text);
	at->column += text_width(text);
}

/* Frees the text. */
static void put_owned(struct position *at, enum attribute attribute, char *text)
{
	put(at, attribute, text);
	free(text);
}

static size_t room_after(size_t used, size_t columns)
{
	return columns > used + LEAST_SHORTENED_WIDTH ? columns - used : LEAST_SHORTENED_WIDTH;
}

static void draw_target(const struct profile *profile, size_t columns)
{
	char *name = view_target(profile, "pmbpf");
	char *target = profile->pid_count > 1
			       ? alloc_printf("%s (%zu processes)", name, profile->pid_count)
		       : profile->pid > 0 ? alloc_printf("%s (pid %d)", name, profile->pid)
					  : alloc_string(name);
	struct position at = { 0, 0 };

	if (profile->is_stopped)
		put(&at, ATTR_ALERT, "STOPPED  ");
	else
		put(&at, ATTR_PLAIN, "counting  ");
	put_owned(&at, ATTR_BOLD, shorten_middle(target, room_after(at.column, columns)));
	free(target);
	free(name);
}

static struct figure describe_span(const struct profile *profile, bool is_interval)
{
	uint64_t from_ns = MAX(profile->interval_start_ns, profile->counted_from_ns);

	if (is_interval)
		return figure_printf("last %s",
				     figure_duration((double)(profile->elapsed_ns - from_ns)).text);
	return figure_printf("%s %s", figure_duration((double)profile_counted_ns(profile)).text,
			     profile->resets ? "since the reset" : "in all");
}

static void draw_state(const struct screen *screen)
{
	const struct profile *profile = &screen->latest;
	const struct columns *columns = &screen->listing.columns;
	size_t warnings = profile->warnings.count + screen->shown.remarks.count;
	struct position at = { 1, 0 };

	put(&at, ATTR_PLAIN, describe_span(&screen->shown.profile, screen->shows_interval).text);
	if (screen->shown.options.shows_samples)
		put(&at, ATTR_PLAIN, ", sampled");
	if (screen->shown.options.idle)
		put(&at, ATTR_PLAIN, ", without idle threads (n)");
	if (screen->panel == PANEL_LIST) {
		put(&at, ATTR_PLAIN, ", by ");
		put(&at, ATTR_PLAIN,
		    screen->sort_column < columns->count ? columns->items[screen->sort_column].name
							 : "name");
		put(&at, ATTR_PLAIN, screen->is_reversed ? " reversed" : "");
		put(&at, ATTR_PLAIN, *screen->filter ? ", filter: " : "");
		put_owned(&at, ATTR_BOLD, text_escape(screen->filter));
	}
	if (profile->overhead.is_known) {
		put(&at, ATTR_PLAIN, ", slowdown about ");
		put(&at, ATTR_PLAIN, figure_percent(profile->overhead.slowdown).text);
	} else if (profile->overhead.slowdown_at_least) {
		put(&at, ATTR_ALERT, ", slowdown at least ");
		put(&at, ATTR_ALERT, figure_percent(profile->overhead.slowdown_at_least).text);
	} else if (profile->overhead.probes_ns) {
		put(&at, ATTR_ALERT, ", slowdown too large to tell");
	}
	if (screen->shown.options.filters) {
		put(&at, ATTR_PLAIN, ", ");
		put_owned(&at, ATTR_PLAIN, text_escape(screen->shown.options.filters));
	}
	if (warnings) {
		put(&at, ATTR_PLAIN, ", ");
		put(&at, ATTR_ALERT,
		    figure_printf("%zu warning%s (n)", warnings, plural(warnings)).text);
	}
}

static void draw_titles(const struct screen *screen, size_t line)
{
	const struct columns *columns = &screen->listing.columns;
	size_t label_start = layout_label_start(columns, LISTING_BLOCK);
	struct position at = { line, 0 };
	bool has_more = false;

	put_owned(&at, ATTR_BOLD, table_titles(columns, LISTING_BLOCK, "function"));
	for (size_t i = 0; i < columns->count; i++)
		has_more |= columns->items[i].block != LISTING_BLOCK &&
			    columns->items[i].rank != RANK_UNWANTED;
	if (has_more && label_start)
		terminal_put(line, label_start - GAP_WIDTH, ATTR_DIM, ">");
	if (screen->sort_column >= columns->count) {
		terminal_put(line, label_start, ATTR_SORTED, "function");
		return;
	}

	const struct column *sorted = &columns->items[screen->sort_column];

	terminal_put(line, sorted->end - text_width(sorted->title), ATTR_SORTED, sorted->title);
}

static void draw_row(const struct screen *screen, const struct row *row, struct area area,
		     bool is_selected)
{
	enum attribute attribute = is_selected ? ATTR_REVERSE : ATTR_PLAIN;
	struct position at = { area.top, 0 };

	put_owned(&at, attribute, table_cells(&screen->listing.columns, LISTING_BLOCK, row, false));

	size_t room = room_after(at.column, area.columns);

	put_owned(&at, attribute,
		  row->is_part ? row_label(row, MAX(room, LABEL_SQUEEZED_WIDTH), false).name
			       : row_short_name(
					 row, room_after(MIN(text_width(row->qualifier), room / 2),
							 room)));
	put(&at, is_selected ? attribute : ATTR_DIM, row->qualifier);
	while (is_selected && at.column < area.columns)
		put(&at, attribute, " ");
}

static const char *explain_no_rows(const struct screen *screen)
{
	if (*screen->filter)
		return "No function matches; Esc clears the filter.";
	if (screen->latest.is_stopped)
		return "Nothing is counted; s starts.";
	if (screen->shows_interval)
		return "Nothing in this interval; i shows the whole run.";
	return screen->shown.options.shows_samples ? "No samples yet." : "No calls yet.";
}

static void draw_list(struct screen *screen, struct area area)
{
	const struct rows *listing = &screen->listing;
	size_t cursor = state_cursor(screen);
	size_t titles = MIN(TITLE_LINES, area.lines / 2), lines = area.lines - titles;

	listing_lay_out(&screen->listing, screen->sort_column, area.columns,
			screen->lists_tree ? SIZE_MAX
					   : label_widths_ahead(&screen->latest, false).name);
	if (titles == TITLE_LINES)
		put_owned(&(struct position){ area.top, 0 }, ATTR_DIM,
			  table_headings(&listing->columns, LISTING_BLOCK));
	if (titles)
		draw_titles(screen, area.top + titles - 1);
	area.top += titles;
	if (!listing->count)
		terminal_put(area.top, 0, ATTR_PLAIN, explain_no_rows(screen));
	screen->window_lines = lines;
	screen->first_row = MIN(screen->first_row, listing->count - MIN(lines, listing->count));
	screen->first_row = MIN(screen->first_row, cursor);
	if (cursor >= screen->first_row + lines)
		screen->first_row = cursor + 1 - lines;

	struct rows visible = { .count = MIN(lines, listing->count - screen->first_row) };

	if (!visible.count)
		return;
	visible.items = listing->items + screen->first_row;
	rows_fit_names(&visible, room_after(layout_label_start(&listing->columns, LISTING_BLOCK),
					    area.columns));
	for (size_t i = 0; i < visible.count; i++) {
		draw_row(screen, &visible.items[i], area, screen->first_row + i == cursor);
		area.top++;
	}
}

static void draw_panel(struct screen *screen, struct area area)
{
	char *text = panel_text(screen, area.columns), *rest = text;
	size_t count = 0;

	for (const char *end = text; (end = strchr(end, '\n')); end++)
		count++;
	screen->window_lines = area.lines;
	screen->first_line = MIN(screen->first_line, count - MIN(area.lines, count));
	for (size_t i = 0; i < MIN(count, screen->first_line + area.lines); i++) {
		const char *line = strsep(&rest, "\n");

		if (i >= screen->first_line)
			terminal_put(area.top + i - screen->first_line, 0,
				     i ? ATTR_PLAIN : ATTR_BOLD, line);
	}
	free(text);
}

static void draw_prompt(const struct screen *screen, struct position at, size_t columns)
{
	char *typed = text_escape(screen->typed);

	put(&at, ATTR_BOLD,
	    screen->prompt == PROMPT_FILTER ? "Filter: " : "Save as (Enter for a dated name): ");
	put(&at, ATTR_PLAIN, text_tail(typed, room_after(at.column + 1, columns)));
	put(&at, ATTR_REVERSE, " ");
	free(typed);
}

/* As many of them as fit whole. Two spaces part them. */
static void draw_keys(struct position at, const char *keys, size_t columns)
{
	size_t length = strlen(keys);

	if (length > columns) {
		for (length = columns; length && !starts_with(keys + length, "  ");)
			length--;
	}
	put_owned(&at, ATTR_DIM, alloc_printf("%.*s", (int)length, keys));
}

static void draw_last_line(const struct screen *screen, size_t line, size_t columns)
{
	struct position at = { line, 0 };

	if (screen->prompt != PROMPT_NONE)
		draw_prompt(screen, at, columns);
	else if (screen->message)
		put_owned(&at, ATTR_ALERT, shorten_middle(screen->message, room_after(0, columns)));
	else if (screen->panel == PANEL_LIST)
		draw_keys(at,
			  "? help  q quit  <> sort  / filter  Enter open  s start/stop  r reset  w "
			  "save",
			  columns);
	else
		draw_keys(at, "? help  q quit  Esc back  s start/stop  r reset  w save", columns);
}

void draw_screen(struct screen *screen)
{
	struct terminal_size size;

	if (!terminal_begin(&size))
		return;

	struct area area = { 0, size.lines, size.columns };
	bool has_heading = size.lines >= LEAST_LINES_FOR_HEADING;

	screen->width = size.columns;
	if (has_heading) {
		draw_target(&screen->latest, size.columns);
		draw_state(screen);
		area.top += HEADING_LINES + (screen->panel != PANEL_LIST);
		area.lines -= area.top;
	}
	if (has_heading || screen->prompt != PROMPT_NONE || screen->message)
		draw_last_line(screen, area.top + --area.lines, size.columns);
	if (area.lines && screen->panel == PANEL_LIST)
		draw_list(screen, area);
	else if (area.lines)
		draw_panel(screen, area);
	terminal_end();
}
