/* A small table of text under a line of titles: figures to the right, and names to the left. */
#pragma once

#include "report/text/printer.h"
#include "report/view/figure.h"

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
/* Makes the latest column the one with that index. */
void grid_move_last(struct grid *grid, size_t index);
void grid_drop_last(struct grid *grid);

/* Also frees the grid, and zeroes it. */
void grid_print(struct grid *grid, const struct printer *printer);
/* The same, with each row's lines of `below` after it. */
void grid_print_with(struct grid *grid, const struct printer *printer, char *const *below);
