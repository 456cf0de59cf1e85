/* What the screen shows, and where the user is in it. Keys change it, and drawing only reads it. */
#pragma once

#include <limits.h>

#include "report/presentation.h"
#include "serve/tui/listing.h"
#include "serve/tui/screen.h"

/* The list of functions, or a page of text in its place. */
enum sheet {
	SHEET_LIST,
	SHEET_TREE,
	SHEET_FUNCTION,
	SHEET_NOTES,
	SHEET_HELP,
};

enum prompt {
	PROMPT_NONE,
	PROMPT_FILTER,
	PROMPT_SAVE,
};

struct scene {
	const struct output_options *options;
	struct profile latest, previous;
	bool has_profile;

	/* What the user chose. */
	enum sheet sheet;
	enum view_kind view;
	struct view_request request;
	bool shows_interval;
	size_t sort_column;
	bool is_reversed;
	size_t histogram_event;
	char *selected; /* a row's key; NULL to stay on the first row */
	char *filter;
	enum prompt prompt;
	char typed[PATH_MAX];
	char *message; /* escaped; stays until the next key */

	/* What follows from that and the profiles: see scene_update(). */
	struct profile interval;
	struct presentation shown;
	bool lists_tree; /* the list is of `grouped`, and not of the functions' own figures */
	struct profile_tree grouped;
	struct listing listing;

	/* Where the window is. Drawing keeps these within bounds. */
	size_t first_row, first_column, first_line;
	size_t page_lines;
};

void scene_open(const struct output_options *options, struct scene *scene);
void scene_close(struct scene *scene);
/* Takes over the profile, and zeroes the caller's. */
void scene_take(struct scene *scene, struct profile *profile);
/* Call it after a change to which figures are shown, or to the filter. */
void scene_update(struct scene *scene);
/* The index of the selected row; 0 if it is not in the list. */
size_t scene_cursor(const struct scene *scene);

/* keys.c */
enum screen_request scene_press(struct scene *scene, int key);
/* sheets.c: the text of any sheet but the list. The caller frees it. */
char *scene_sheet_text(const struct scene *scene, size_t width);
/* draw.c */
void scene_draw(struct scene *scene);
