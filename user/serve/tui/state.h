/* The screen's state: what it shows, and where the user is in it. Keys change it. */
#pragma once

#include <limits.h>

#include "report/presentation.h"
#include "serve/tui/listing.h"

/* The list of functions, or a panel of text in its place. */
enum panel {
	PANEL_LIST,
	PANEL_TREE,
	PANEL_FUNCTION,
	PANEL_SOURCE,
	PANEL_NOTES,
	PANEL_HELP,
};

enum prompt {
	PROMPT_NONE,
	PROMPT_FILTER,
	PROMPT_SAVE,
};

struct screen {
	const struct output_options *options;
	struct profile latest, previous;
	bool has_profile;

	/* What the user chose. */
	enum panel panel;
	enum view_kind view;
	struct view_request request;
	bool shows_interval;
	size_t sort_column;
	bool is_reversed;
	size_t histogram_event;
	char *selected;  /* a row's id; NULL to stay on the first row */
	char *annotated; /* the function of PANEL_SOURCE, as for --annotate */
	char *filter;
	enum prompt prompt;
	char typed[PATH_MAX];
	char *message; /* escaped; stays until the next key */

	/* What follows from that and the profiles: see state_update(). */
	struct profile interval;
	struct presentation shown, source;
	bool lists_tree; /* the list is of `grouped`, and not of the functions' own figures */
	struct profile_tree grouped;
	struct rows listing;

	/* Where the window is. Drawing keeps these within bounds. */
	size_t first_row, first_line;
	size_t window_lines, width;
};

void state_open(const struct output_options *options, struct screen *screen);
void state_close(struct screen *screen);
/* Takes over the profile, and zeroes the caller's. */
void state_take(struct screen *screen, struct profile *profile);
/* Call it after a change to which figures are shown, or to the filter. */
void state_update(struct screen *screen);
/* The index of the selected row; 0 if it is not in the list. */
size_t state_cursor(const struct screen *screen);
