/* A small table of text under a line of titles: figures to the right, and names to the left. */
#pragma once

#include "report/text/printer.h"
#include "report/view/figure.h"

/* Of the lines under a row. */
#define BELOW_INDENT "    "

struct grid_column {
	char **cells; /* the title comes first */
	size_t count;
	size_t width;
	const char *group; /* a heading over it and its neighbours that have the same; or NULL */
	bool is_text;
	bool is_below; /* it has no room, so each cell goes on a line under its row, as title=cell
			*/
};

struct grid {
	struct grid_column *columns;
	size_t count;
};

/*
 * Each adds a cell at the right of a row. Row 0 comes first, and starts a column with that title.
 * All rows must end up equally long.
 */
void grid_add(struct grid *grid, size_t row, const char *title, struct figure figure);
/* Takes over escaped text. */
void grid_add_text(struct grid *grid, size_t row, const char *title, char *text);

/* The width of a line that is left for one more column, or `least` if that is more. */
size_t grid_room(const struct grid *grid, const struct printer *printer, size_t least);
size_t grid_width(const struct grid *grid);
/* Of the latest column. The text is ASCII, and outlives the grid. */
void grid_set_group(struct grid *grid, const char *group);
/* Makes the latest column the one with that index. */
void grid_move_last(struct grid *grid, size_t index);
void grid_drop_last(struct grid *grid);

/* Also frees the grid, and zeroes it. */
void grid_print(struct grid *grid, const struct printer *printer);
/* The same, with each row's lines of `below` after it. */
void grid_print_with(struct grid *grid, const struct printer *printer, char *const *below);
