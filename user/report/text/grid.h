/* A small table of text under a line of titles: figures to the right, and names to the left. */
#pragma once

#include "report/view/page.h"

#define GRID_GAP_WIDTH 2

struct grid_column {
	char **cells; /* the title comes first */
	size_t count;
	size_t width;
	bool is_text;
};

struct grid {
	struct grid_column *columns;
	size_t count;
};

/* Each starts a column. The title is raw text. */
void grid_start_figures(struct grid *grid, const char *title);
void grid_start_text(struct grid *grid, const char *title);
/* Adds a copy of escaped text to the latest column. All columns must end up equally long. */
void grid_add(struct grid *grid, const char *text);
/* The same for a raw name, which it shortens to `width`, at least 4. NULL gives "-". */
void grid_add_name(struct grid *grid, const char *name, size_t width);

/* The width of the page that is left for one more column, or `least` if that is more. */
size_t grid_room(const struct grid *grid, const struct page *page, size_t least);
size_t grid_width(const struct grid *grid);
/* Makes the latest column the one with that index. */
void grid_move_last(struct grid *grid, size_t index);
void grid_drop_last(struct grid *grid);

/* Also frees the grid, and zeroes it. */
void grid_print(struct grid *grid, const struct page *page);
