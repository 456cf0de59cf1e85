/* What each key does to the scene. sheets.c has the help that says so. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <curses.h>

#include "core/alloc.h"
#include "core/rights.h"
#include "core/text.h"
#include "serve/tui/save.h"
#include "serve/tui/scene.h"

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
static void say(struct scene *scene, char *text)
{
	free(scene->message);
	scene->message = text ? text_escape(text) : NULL;
	free(text);
}

static void set_filter(struct scene *scene, const char *text)
{
	free(scene->filter);
	scene->filter = alloc_string(text);
	scene_update(scene);
}

static void save(struct scene *scene)
{
	char *path = *scene->typed ? alloc_string(scene->typed) : save_default_path();
	int error = save_profile(path, &scene->latest, scene->options);

	if (error == -EEXIST)
		say(scene, alloc_printf("Not saved: %s exists; press w for another name", path));
	else if (error)
		say(scene, alloc_printf("Not saved: %s: %s%s", path, strerror(-error),
					rights_advice(-error)));
	else
		say(scene, alloc_printf("Saved %s", path));
	free(path);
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

static void type(struct scene *scene, int key)
{
	edit(scene->typed, sizeof(scene->typed), key);
	if (scene->prompt == PROMPT_FILTER)
		set_filter(scene, scene->typed);
	else if (is_enter(key))
		save(scene);
	if (is_enter(key) || key == ESCAPE)
		scene->prompt = PROMPT_NONE;
}

static void ask(struct scene *scene, enum prompt prompt)
{
	scene->prompt = prompt;
	scene->typed[0] = '\0';
}

static void turn_to(struct scene *scene, enum sheet sheet)
{
	scene->sheet = sheet;
	scene->first_line = 0;
	if (sheet == SHEET_LIST)
		scene->view = VIEW_FLAT;
}

static void go_back(struct scene *scene)
{
	if (scene->sheet == SHEET_LIST)
		set_filter(scene, "");
	else if (scene->sheet == SHEET_TREE || scene->view == VIEW_FLAT)
		turn_to(scene, SHEET_LIST);
	else
		turn_to(scene, SHEET_TREE);
}

static void toggle_sheet(struct scene *scene, enum sheet sheet)
{
	if (scene->sheet == sheet)
		go_back(scene);
	else
		turn_to(scene, sheet);
}

static void select_row(struct scene *scene, size_t row)
{
	const struct listing *listing = &scene->listing;

	free(scene->selected);
	scene->selected = NULL;
	if (listing->row_count)
		scene->selected = alloc_string(listing->rows[MIN(row, listing->row_count - 1)].key);
}

static void unselect(struct scene *scene)
{
	free(scene->selected);
	scene->selected = NULL;
}

static void move_by(struct scene *scene, long steps)
{
	size_t from = scene->sheet == SHEET_LIST ? scene_cursor(scene) : scene->first_line;
	size_t to = (size_t)MAX((long)from + steps, 0);

	if (scene->sheet != SHEET_LIST)
		scene->first_line = to;
	else if (to)
		select_row(scene, to);
	else
		unselect(scene);
}

static long steps_of(const struct scene *scene, int key)
{
	long page = (long)MAX(scene->page_lines, 1);

	switch (key) {
	case KEY_UP:
	case 'k':
		return -1;
	case KEY_DOWN:
	case 'j':
		return 1;
	case KEY_PPAGE:
		return -page;
	case KEY_NPAGE:
		return page;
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

static void press_in_list(struct scene *scene, int key)
{
	size_t choices = scene->listing.column_count + 1;

	if (is_enter(key) && scene->listing.row_count) {
		select_row(scene, scene_cursor(scene));
		turn_to(scene, SHEET_FUNCTION);
		return;
	}
	if (key == KEY_RIGHT || key == '>')
		scene->sort_column = (scene->sort_column + 1) % choices;
	else if (key == KEY_LEFT || key == '<')
		scene->sort_column = (scene->sort_column + choices - 1) % choices;
	else if (key == 'o')
		scene->is_reversed = !scene->is_reversed;
	else
		return;
	unselect(scene);
	listing_sort(&scene->listing, scene->sort_column, scene->is_reversed);
}

static void next_view(struct scene *scene)
{
	scene->view = scene->view == VIEW_BOTTOM_UP ? VIEW_FLAT : scene->view + 1;
	turn_to(scene, scene->view == VIEW_FLAT ? SHEET_LIST : SHEET_TREE);
}

static void next_event(struct scene *scene)
{
	const struct profile *profile = &scene->latest;

	for (size_t tried = 0; tried < profile->event_count; tried++) {
		scene->histogram_event = (scene->histogram_event + 1) % profile->event_count;
		if (!profile->events[scene->histogram_event].reason)
			return;
	}
}

static void switch_data(struct scene *scene)
{
	if (!scene->latest.sampling.event || !scene->latest.event_count) {
		say(scene, alloc_string("Only a run with both --func and --sample has both kinds"));
		return;
	}
	scene->request.data = scene->shown.options.shows_samples ? "exact" : "sampled";
	scene->request.event = NULL;
	if (scene->sheet == SHEET_FUNCTION)
		turn_to(scene, SHEET_LIST);
	scene_update(scene);
}

static void press_anywhere(struct scene *scene, int key)
{
	if (key == ESCAPE || is_backspace(key)) {
		go_back(scene);
	} else if (key == '?' || key == 'h' || key == KEY_F(1)) {
		toggle_sheet(scene, SHEET_HELP);
	} else if (key == 'n') {
		toggle_sheet(scene, SHEET_NOTES);
	} else if (key == '/') {
		turn_to(scene, SHEET_LIST);
		ask(scene, PROMPT_FILTER);
	} else if (key == 'w') {
		ask(scene, PROMPT_SAVE);
	} else if (key == 'i') {
		scene->shows_interval = !scene->shows_interval;
		scene_update(scene);
	} else if (key == 'v') {
		next_view(scene);
	} else if (key == 'e') {
		next_event(scene);
	} else if (key == 'd') {
		switch_data(scene);
	} else if (steps_of(scene, key)) {
		move_by(scene, steps_of(scene, key));
	} else if (scene->sheet == SHEET_LIST) {
		press_in_list(scene, key);
	}
}

enum screen_request scene_press(struct scene *scene, int key)
{
	if (key == KEY_RESIZE)
		return SCREEN_NOTHING;
	say(scene, NULL);
	if (scene->prompt != PROMPT_NONE)
		type(scene, key);
	else if (key == 'q')
		return SCREEN_QUIT;
	else if (key == 's' || key == ' ')
		return SCREEN_SWITCH;
	else if (key == 'r')
		return SCREEN_RESET;
	else
		press_anywhere(scene, key);
	return SCREEN_NOTHING;
}
