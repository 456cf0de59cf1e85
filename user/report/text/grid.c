#include "report/text/grid.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/view/shorten.h"

#define TITLE_WIDTH 24

static void start(struct grid *grid, const char *title, bool is_text)
{
	ARRAY_APPEND(grid->columns, grid->count)->is_text = is_text;
	grid_add_name(grid, title, TITLE_WIDTH);
}

void grid_start_figures(struct grid *grid, const char *title)
{
	start(grid, title, false);
}

void grid_start_text(struct grid *grid, const char *title)
{
	start(grid, title, true);
}

void grid_add(struct grid *grid, const char *text)
{
	struct grid_column *column = &grid->columns[grid->count - 1];

	*ARRAY_APPEND(column->cells, column->count) = alloc_string(text);
	column->width = MAX(column->width, text_width(text));
}

void grid_add_name(struct grid *grid, const char *name, size_t width)
{
	char *escaped = text_escape(name ? name : "-"), *fitted = shorten_name(escaped, width);

	grid_add(grid, fitted);
	free(fitted);
	free(escaped);
}

size_t grid_width(const struct grid *grid)
{
	size_t width = 0;

	for (size_t i = 0; i < grid->count; i++)
		width += grid->columns[i].width + (i ? GRID_GAP_WIDTH : 0);
	return width;
}

size_t grid_room(const struct grid *grid, const struct page *page, size_t least)
{
	size_t taken = grid_width(grid) + GRID_GAP_WIDTH;

	return taken + least < page_width(page) ? page_width(page) - taken : least;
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

static char *compose_line(const struct grid *grid, size_t row, size_t page_columns)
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
		pending += GRID_GAP_WIDTH;
	}
	text_buffer_close(&line);
	line.text[text_head(line.text, page_columns)] = '\0';
	return line.text;
}

void grid_print(struct grid *grid, const struct page *page)
{
	for (size_t row = 0; grid->count && row < grid->columns[0].count; row++) {
		char *line = compose_line(grid, row, page_width(page));

		if (row)
			fputs(line, page->out);
		else
			page_styled(page, STYLE_BOLD, line);
		fputc('\n', page->out);
		free(line);
	}
	while (grid->count)
		grid_drop_last(grid);
	free(grid->columns);
	*grid = (struct grid){ 0 };
}
