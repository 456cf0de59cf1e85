#include "report/text/table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/view/caveats.h"

void table_size_columns(struct rows *rows, size_t least_width, bool marks_hang)
{
	for (size_t i = 0; i < rows->columns.count; i++) {
		struct column *column = &rows->columns.items[i];
		bool hangs = marks_hang && !column->starts_group && column->unit == UNIT_DURATION;

		column->width = MAX(text_width(column->title), least_width);
		for (size_t row = 0; row < rows->count; row++) {
			const struct cell *cell = &rows->items[row].cells[i];
			size_t width = text_width(column_figure(column, cell->value).text);

			column->width = MAX(column->width, width + (*cell_mark(cell) && !hangs));
		}
	}
}

size_t table_width(const struct columns *columns, struct column_range range)
{
	size_t width = 0;

	for (size_t i = range.first; i < range.end; i++)
		width += columns->items[i].width + GAP_WIDTH;
	return width;
}

static struct column_range group_from(const struct columns *columns, size_t first, size_t limit)
{
	size_t end = first + 1;

	while (end < limit && !columns->items[end].starts_group)
		end++;
	return (struct column_range){ first, end };
}

char *table_group_titles(const struct columns *columns, struct column_range range)
{
	struct text_buffer line;
	FILE *out = text_buffer_open(&line);
	size_t pending = 0;

	for (struct column_range group = { .end = range.first }; group.end < range.end;) {
		group = group_from(columns, group.end, range.end);

		const char *title = columns->items[group.first].group;
		size_t width = table_width(columns, group), used = text_width(title);

		if (*title && used < width) {
			fprintf(out, "%*s%s", (int)pending, "", title);
			for (size_t gap = used; used + GAP_WIDTH < width; used++)
				fputc(used == gap ? ' ' : '-', out);
			pending = width - used;
		} else {
			pending += width;
		}
	}
	return text_buffer_close(&line);
}

char *table_titles(const struct columns *columns, struct column_range range, const char *last)
{
	struct text_buffer line;

	text_buffer_open(&line);
	for (size_t i = range.first; i < range.end; i++) {
		const struct column *column = &columns->items[i];

		fprintf(line.stream, "%*s%s%*s", (int)(column->width - text_width(column->title)),
			"", column->title, GAP_WIDTH, "");
	}
	fputs(last, line.stream);
	return text_buffer_close(&line);
}

char *table_cells(const struct columns *columns, struct column_range range, const struct row *row,
		  bool colour)
{
	struct text_buffer line;
	const struct printer printer = { .out = text_buffer_open(&line), .colour = colour };
	size_t gap = 0;

	for (size_t i = range.first; i < range.end; i++) {
		const struct cell *cell = &row->cells[i];
		struct figure figure = column_figure(&columns->items[i], cell->value);

		gap += columns->items[i].width;
		fprintf(line.stream, "%*s",
			(int)(gap - text_width(figure.text) - text_width(cell_mark(cell))), "");
		printer_styled(&printer, STYLE_MARK, cell_mark(cell));
		fputs(figure.text, line.stream);
		printer_styled(&printer, STYLE_MARK, cell->brief ? MARK_BRIEF : "");
		gap = GAP_WIDTH - (size_t)cell->brief;
	}
	fprintf(line.stream, "%*s", (int)gap, "");
	return text_buffer_close(&line);
}

/* Takes whole groups for as long as they leave room for the labels, and widens each to its title.
 */
static struct column_range block_from(struct columns *columns, size_t first, size_t line_width)
{
	struct column_range block = { first, first };

	while (block.end < columns->count) {
		struct column_range group = group_from(columns, block.end, columns->count);
		struct column *column = &columns->items[group.first];
		size_t width = table_width(columns, group);
		size_t needed = MAX(width, text_width(column->group) + GAP_WIDTH);

		column->width += needed - width;
		if (block.end > first &&
		    (column->starts_block ||
		     table_width(columns, block) + needed + LABEL_LEAST_WIDTH > line_width))
			break;
		block.end = group.end;
	}
	return block;
}

static void print_block(const struct printer *printer, const struct rows *rows,
			struct column_range block)
{
	const struct columns *columns = &rows->columns;
	char *groups = table_group_titles(columns, block);
	char *titles = table_titles(columns, block, "function");

	fputc('\n', printer->out);
	if (*groups)
		printer_line(printer, STYLE_DIM, groups);
	printer_line(printer, STYLE_BOLD, titles);
	for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
		char *cells = table_cells(columns, block, row, printer->colour);
		struct label label =
			row_label(row, printer->width - table_width(columns, block), !block.first);

		fputs(cells, printer->out);
		printer_styled(printer, row->thread ? STYLE_DIM : NULL, label.name);
		printer_line(printer, STYLE_DIM, or_empty(label.file));
		label_free(&label);
		free(cells);
	}
	free(titles);
	free(groups);
}

void table_print(const struct printer *printer, struct rows *rows)
{
	struct columns *columns = &rows->columns;

	/* The block of times has no room for marks but in the gaps. */
	table_size_columns(rows, 0, true);
	for (struct column_range block = { 0 }; block.end < columns->count;) {
		block = block_from(columns, block.end, printer->width);
		rows_tell_apart(rows, printer->width - table_width(columns, block), !block.first);
	}
	for (struct column_range block = { 0 }; block.end < columns->count;) {
		block = block_from(columns, block.end, printer->width);
		print_block(printer, rows, block);
	}
}
