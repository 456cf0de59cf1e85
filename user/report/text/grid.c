#include "report/text/grid.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"

#define TITLE_WIDTH 24

static void append(struct grid_column *column, char *text)
{
	*ARRAY_APPEND(column->cells, column->count) = text;
	column->width = MAX(column->width, text_width(text));
}

static struct grid_column *next_column(struct grid *grid, size_t row, const char *title)
{
	for (size_t i = 0; i < grid->count; i++) {
		if (grid->columns[i].count == 1 + row)
			return &grid->columns[i];
	}

	struct grid_column *column = ARRAY_APPEND(grid->columns, grid->count);

	append(column, shorten_name(title, TITLE_WIDTH));
	return column;
}

void grid_add(struct grid *grid, size_t row, const char *title, struct figure figure)
{
	append(next_column(grid, row, title), alloc_string(figure.text));
}

void grid_add_text(struct grid *grid, size_t row, const char *title, char *text)
{
	struct grid_column *column = next_column(grid, row, title);

	column->is_text = true;
	append(column, text);
}

size_t grid_width(const struct grid *grid)
{
	size_t width = 0;

	for (size_t i = 0; i < grid->count; i++)
		width += grid->columns[i].width + (i ? GAP_WIDTH : 0);
	return width;
}

size_t grid_room(const struct grid *grid, const struct printer *printer, size_t least)
{
	size_t taken = grid_width(grid) + GAP_WIDTH;

	return taken + least < printer_width(printer) ? printer_width(printer) - taken : least;
}

void grid_move_last(struct grid *grid, size_t index)
{
	struct grid_column last = grid->columns[grid->count - 1];

	memmove(grid->columns + index + 1, grid->columns + index,
		(grid->count - 1 - index) * sizeof(last));
	grid->columns[index] = last;
}

void grid_drop_last(struct grid *grid)
{
	struct grid_column *column = &grid->columns[--grid->count];

	for (size_t i = 0; i < column->count; i++)
		free(column->cells[i]);
	free(column->cells);
}

static char *compose_line(const struct grid *grid, size_t row, size_t width)
{
	struct text_buffer line;
	FILE *out = text_buffer_open(&line);
	size_t pending = 0;

	for (size_t i = 0; i < grid->count; i++) {
		const struct grid_column *column = &grid->columns[i];
		size_t spare = column->width - text_width(column->cells[row]);

		if (*column->cells[row]) {
			fprintf(out, "%*s%s", (int)(pending + (column->is_text ? 0 : spare)), "",
				column->cells[row]);
			pending = column->is_text ? spare : 0;
		} else {
			pending += spare;
		}
		pending += GAP_WIDTH;
	}
	text_buffer_close(&line);
	line.text[text_head(line.text, width)] = '\0';
	return line.text;
}

void grid_print(struct grid *grid, const struct printer *printer)
{
	grid_print_with(grid, printer, NULL);
}

void grid_print_with(struct grid *grid, const struct printer *printer, char *const *below)
{
	for (size_t row = 0; grid->count && row < grid->columns[0].count; row++) {
		char *line = compose_line(grid, row, printer_width(printer));

		printer_line(printer, row ? NULL : STYLE_BOLD, line);
		if (below && row)
			fputs(below[row - 1], printer->out);
		free(line);
	}
	while (grid->count)
		grid_drop_last(grid);
	free(grid->columns);
	*grid = (struct grid){ 0 };
}
