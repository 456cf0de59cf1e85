#include "serve/tui/keys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <curses.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/view/readable.h"
#include "serve/tui/save.h"

#define ESCAPE 27
#define DELETE 127
#define CONTROL(letter) ((letter)&0x1f)

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == DELETE || key == '\b';
}

/* Takes over the text. */
static void say(struct screen *screen, char *text)
{
	free(screen->message);
	screen->message = text ? text_escape(text) : NULL;
	free(text);
}

static void set_filter(struct screen *screen, const char *text)
{
	free(screen->filter);
	screen->filter = alloc_string(text);
	state_update(screen);
}

static void edit(char *typed, size_t size, int key)
{
	size_t length = strlen(typed);

	if (key == ESCAPE || key == CONTROL('u')) {
		length = 0;
	} else if (is_backspace(key)) {
		/* All the bytes of a UTF-8 character. */
		while (length && (typed[--length] & 0xc0) == 0x80)
			continue;
	} else if (key >= ' ' && key <= UCHAR_MAX && length + 1 < size) {
		typed[length++] = (char)key;
	}
	typed[length] = '\0';
}

static void type(struct screen *screen, int key)
{
	edit(screen->typed, sizeof(screen->typed), key);
	if (screen->prompt == PROMPT_FILTER)
		set_filter(screen, screen->typed);
	else if (is_enter(key))
		say(screen, save_profile(screen->typed, &screen->latest, screen->options));
	if (is_enter(key) || key == ESCAPE)
		screen->prompt = PROMPT_NONE;
}

static void ask(struct screen *screen, enum prompt prompt)
{
	screen->prompt = prompt;
	screen->typed[0] = '\0';
}

static void turn_to(struct screen *screen, enum panel panel)
{
	screen->panel = panel;
	screen->first_line = 0;
	if (panel == PANEL_LIST)
		screen->view = VIEW_FLAT;
}

static void go_back(struct screen *screen)
{
	if (screen->panel == PANEL_LIST)
		set_filter(screen, "");
	else if (screen->panel == PANEL_TREE || screen->view == VIEW_FLAT)
		turn_to(screen, PANEL_LIST);
	else
		turn_to(screen, PANEL_TREE);
}

static void toggle_panel(struct screen *screen, enum panel panel)
{
	if (screen->panel == panel)
		go_back(screen);
	else
		turn_to(screen, panel);
}

/* Takes NULL for no row. */
static void select_row(struct screen *screen, const struct row *row)
{
	free(screen->selected);
	screen->selected = row ? alloc_string(row->id) : NULL;
}

static void move_by(struct screen *screen, long steps)
{
	size_t from = screen->panel == PANEL_LIST ? state_cursor(screen) : screen->first_line;
	size_t to = (size_t)MAX((long)from + steps, 0), count = screen->listing.count;

	if (screen->panel != PANEL_LIST)
		screen->first_line = to;
	else
		select_row(screen, to && count ? &screen->listing.items[MIN(to, count - 1)] : NULL);
}

static long steps_of(const struct screen *screen, int key)
{
	long lines = (long)MAX(screen->window_lines, 1);

	switch (key) {
	case KEY_UP:
	case 'k':
		return -1;
	case KEY_DOWN:
	case 'j':
		return 1;
	case KEY_PPAGE:
		return -lines;
	case KEY_NPAGE:
		return lines;
	case KEY_HOME:
	case 'g':
		return -INT_MAX;
	case KEY_END:
	case 'G':
		return INT_MAX;
	default:
		return 0;
	}
}

static void press_in_list(struct screen *screen, int key)
{
	size_t choices = screen->listing.columns.count + 1;

	if (is_enter(key) && screen->listing.count) {
		select_row(screen, &screen->listing.items[state_cursor(screen)]);
		turn_to(screen, PANEL_FUNCTION);
		return;
	}
	if (key == KEY_RIGHT || key == '>')
		screen->sort_column = (screen->sort_column + 1) % choices;
	else if (key == KEY_LEFT || key == '<')
		screen->sort_column = (screen->sort_column + choices - 1) % choices;
	else if (key == 'o')
		screen->is_reversed = !screen->is_reversed;
	else
		return;
	select_row(screen, NULL);
	listing_sort(&screen->listing, screen->sort_column, screen->is_reversed);
}

static void next_view(struct screen *screen)
{
	screen->view = screen->view == VIEW_BOTTOM_UP ? VIEW_FLAT : screen->view + 1;
	turn_to(screen, screen->view == VIEW_FLAT ? PANEL_LIST : PANEL_TREE);
}

static void next_event(struct screen *screen)
{
	const struct profile *profile = &screen->latest;

	for (size_t tried = 0; tried < profile->event_count; tried++) {
		screen->histogram_event = (screen->histogram_event + 1) % profile->event_count;
		if (!profile->events[screen->histogram_event].reason)
			return;
	}
}

static void switch_data(struct screen *screen)
{
	if (!screen->latest.sampling.event || !screen->latest.event_count) {
		say(screen,
		    alloc_string("Only a run with both --func and --sample has both kinds"));
		return;
	}
	screen->request.data = screen->shown.options.shows_samples ? "exact" : "sampled";
	screen->request.event = NULL;
	screen->request.shows_inlined = false;
	if (screen->shown.options.by == BY_LINE)
		screen->request.by = NULL;
	if (screen->panel == PANEL_FUNCTION || screen->panel == PANEL_SOURCE)
		turn_to(screen, PANEL_LIST);
	state_update(screen);
}

static bool has_lines(struct screen *screen)
{
	if (!screen->shown.options.shows_samples)
		say(screen, alloc_string("Only samples have lines and inlined functions"));
	else if (!screen->latest.sampling.by_address.metric_count)
		say(screen, alloc_string("This run keeps no lines, because of --no-lines"));
	return !screen->message;
}

static void switch_detail(struct screen *screen, int key)
{
	const char *by = screen->options->view.by, *line = grouping_names[BY_LINE];

	if (!has_lines(screen))
		return;
	if (key == 'I')
		screen->request.shows_inlined = !screen->request.shows_inlined;
	else if (screen->shown.options.by != BY_LINE)
		screen->request.by = line;
	else
		screen->request.by = by && strcmp(by, line) != 0 ? by : NULL;
	if (screen->panel == PANEL_FUNCTION)
		turn_to(screen, PANEL_LIST);
	state_update(screen);
}

static void open_source(struct screen *screen)
{
	if (screen->panel == PANEL_SOURCE) {
		go_back(screen);
		return;
	}
	if (!has_lines(screen) || !screen->listing.count)
		return;

	const struct row *row = &screen->listing.items[state_cursor(screen)];

	select_row(screen, row);
	free(screen->annotated);
	screen->annotated = readable_function_name(&screen->grouped.frames[row->index]);
	turn_to(screen, PANEL_SOURCE);
	state_update(screen);
}

static void press_anywhere(struct screen *screen, int key)
{
	if (key == ESCAPE || is_backspace(key)) {
		go_back(screen);
	} else if (key == '?' || key == 'h' || key == KEY_F(1)) {
		toggle_panel(screen, PANEL_HELP);
	} else if (key == 'n') {
		toggle_panel(screen, PANEL_NOTES);
	} else if (key == '/') {
		turn_to(screen, PANEL_LIST);
		ask(screen, PROMPT_FILTER);
	} else if (key == 'w') {
		ask(screen, PROMPT_SAVE);
	} else if (key == 'i') {
		screen->shows_interval = !screen->shows_interval;
		state_update(screen);
	} else if (key == 'v') {
		next_view(screen);
	} else if (key == 'e') {
		next_event(screen);
	} else if (key == 'd') {
		switch_data(screen);
	} else if (key == 'I' || key == 'l') {
		switch_detail(screen, key);
	} else if (key == 'a') {
		open_source(screen);
	} else if (steps_of(screen, key)) {
		move_by(screen, steps_of(screen, key));
	} else if (screen->panel == PANEL_LIST) {
		press_in_list(screen, key);
	}
}

void keys_press(struct screen *screen, int key)
{
	if (key == KEY_RESIZE)
		return;
	say(screen, NULL);
	if (screen->prompt != PROMPT_NONE)
		type(screen, key);
	else
		press_anywhere(screen, key);
}
