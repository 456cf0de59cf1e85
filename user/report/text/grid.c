#include "report/text/grid.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/str.h"
#include "core/text.h"
#include "report/view/caveats.h"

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
		width += grid->columns[i].is_below ? 0 : grid->columns[i].width + GAP_WIDTH;
	return width - MIN(width, GAP_WIDTH);
}

size_t grid_room(const struct grid *grid, const struct printer *printer, size_t least)
{
	size_t taken = grid_width(grid) + GAP_WIDTH;

	return taken + least < printer_width(printer) ? printer_width(printer) - taken : least;
}

void grid_set_group(struct grid *grid, const char *group)
{
	struct grid_column *column = &grid->columns[grid->count - 1];

	column->group = group;
	column->width = MAX(column->width, strlen(group));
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

		if (column->is_below)
			continue;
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

static bool share_group(const struct grid_column *left, const struct grid_column *right)
{
	return strcmp(or_empty(left->group), or_empty(right->group)) == 0;
}

static void print_groups(const struct grid *grid, const struct printer *printer)
{
	const struct grid_column *end = grid->columns + grid->count;
	struct text_buffer line;
	size_t used = 0, start = 0;

	text_buffer_open(&line);
	for (const struct grid_column *first = grid->columns, *next; first < end; first = next) {
		size_t width = 0;

		for (next = first; next < end && share_group(first, next); next++)
			width += next->is_below ? 0 : next->width + GAP_WIDTH;
		if (width && first->group) {
			used += (size_t)fprintf(line.stream, "%*s%s",
						(int)(start - MIN(used, start)), "", first->group);
			for (size_t gap = used; used + GAP_WIDTH < start + width; used++)
				fputc(used == gap ? ' ' : '-', line.stream);
		}
		start += width;
	}
	if (*text_buffer_close(&line))
		printer_line(printer, STYLE_DIM, line.text);
	free(line.text);
}

static void print_cells_below(const struct grid *grid, const struct printer *printer, size_t row)
{
	const struct grid_column *last = &(struct grid_column){ 0 };
	struct text_buffer line;
	size_t count = 0;

	text_buffer_open(&line);
	for (size_t i = 0; i < grid->count; i++) {
		const struct grid_column *column = &grid->columns[i];

		if (!column->is_below || strcmp(column->cells[row], NO_FIGURE.text) == 0)
			continue;
		fputs(count++ ? share_group(last, column) ? ", " : "; " : "", line.stream);
		if (column->group && !share_group(last, column))
			fprintf(line.stream, "%s: ", column->group);
		fprintf(line.stream, "%s%s%s", column->cells[0],
			starts_with(column->cells[row], MARK_AT_LEAST) ? "" : "=",
			column->cells[row]);
		last = column;
	}
	if (*text_buffer_close(&line))
		printer_hanging(printer, STYLE_DIM, BELOW_INDENT, line.text);
	free(line.text);
}

void grid_print(struct grid *grid, const struct printer *printer)
{
	grid_print_with(grid, printer, NULL);
}

void grid_print_with(struct grid *grid, const struct printer *printer, char *const *below)
{
	if (grid->count)
		print_groups(grid, printer);
	for (size_t row = 0; grid->count && row < grid->columns[0].count; row++) {
		char *line = compose_line(grid, row, printer_width(printer));

		printer_line(printer, row ? NULL : STYLE_BOLD, line);
		if (row)
			print_cells_below(grid, printer, row);
		if (below && row)
			fputs(below[row - 1], printer->out);
		free(line);
	}
	while (grid->count)
		grid_drop_last(grid);
	free(grid->columns);
	*grid = (struct grid){ 0 };
}
