#include "report/text/table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/phrase.h"
#include "core/shorten.h"
#include "core/text.h"
#include "report/view/caveats.h"

#define LEFT_OUT_NOTE "No room for %s; choose with --columns."
#define MARK_SORTED "↓"
/* It fits into LABEL_SQUEEZED_WIDTH. */
#define THREADS_AFTER_KEYS "and by thread:"
#define MOST_EXPRESSIONS 3
#define EXPRESSION_WIDTH 40

/* A line that is written from left to right. */
struct line_writer {
	struct text_buffer text;
	struct printer printer;
	size_t column;
};

static void line_open(struct line_writer *line, bool colour)
{
	line->printer = (struct printer){ .out = text_buffer_open(&line->text), .colour = colour };
	line->column = 0;
}

static void put_at(struct line_writer *line, size_t column, const char *style, const char *text)
{
	fprintf(line->printer.out, "%*s", (int)(column - line->column), "");
	printer_styled(&line->printer, style, text);
	line->column = column + text_width(text);
}

char *table_headings(const struct columns *columns, size_t block)
{
	struct line_writer line;

	line_open(&line, false);
	for (const struct column *last = NULL, *first;
	     (first = layout_next(columns, block, last));) {
		last = layout_group_end(columns, first);
		if (!*first->heading)
			continue;

		const struct column *next = layout_next(columns, block, last);
		size_t end = next ? next->start - GAP_WIDTH : last->end;
		size_t room = (next ? end : end + LAYOUT_OVERHANG) - first->start;
		bool has_room = first->long_heading && text_width(first->long_heading) <= room;

		put_at(&line, first->start, NULL, has_room ? first->long_heading : first->heading);
		for (size_t column = line.column + 1; last != first && column < end; column++)
			put_at(&line, column, NULL, "-");
	}
	return text_buffer_close(&line.text);
}

char *table_titles(const struct columns *columns, size_t block, const char *last)
{
	struct line_writer line;

	line_open(&line, false);
	for (const struct column *column = NULL; (column = layout_next(columns, block, column));)
		put_at(&line, column->end - text_width(column->title), NULL, column->title);
	put_at(&line, layout_label_start(columns, block), NULL, last);
	return text_buffer_close(&line.text);
}

char *table_cells(const struct columns *columns, size_t block, const struct row *row, bool colour)
{
	const struct column *brief = layout_brief_column(columns, block);
	struct line_writer line;

	line_open(&line, colour);
	for (const struct column *column = NULL; (column = layout_next(columns, block, column));) {
		const struct cell *cell = &row->cells[column - columns->items];
		struct figure figure = column_figure(column, cell);
		size_t start = column->end - text_width(figure.text);

		put_at(&line, start - text_width(cell_mark(cell)), STYLE_MARK, cell_mark(cell));
		put_at(&line, start, NULL, figure.text);
		if (column == brief && cell->brief)
			put_at(&line, column->end, STYLE_MARK, MARK_BRIEF);
	}
	put_at(&line, layout_label_start(columns, block), NULL, "");
	return text_buffer_close(&line.text);
}

static size_t label_room(const struct printer *printer, const struct rows *rows, size_t block)
{
	return printer_width(printer) - layout_label_start(&rows->columns, block);
}

static bool starts_threads_after_keys(const struct row *row)
{
	return row->thread && row[-1].is_part && !row[-1].thread;
}

static void print_block(const struct printer *printer, const struct rows *rows, size_t block)
{
	char *headings = table_headings(&rows->columns, block);
	char *titles = table_titles(&rows->columns, block, "function");

	fputc('\n', printer->out);
	if (*headings)
		printer_line(printer, STYLE_DIM, headings);
	printer_line(printer, STYLE_BOLD, titles);
	for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
		char *cells = table_cells(&rows->columns, block, row, printer->colour);
		struct label label = row_label(row, label_room(printer, rows, block), block == 1);

		if (starts_threads_after_keys(row)) {
			fprintf(printer->out, "%*s", (int)layout_label_start(&rows->columns, block),
				"");
			printer_line(printer, STYLE_DIM, THREADS_AFTER_KEYS);
		}
		fputs(cells, printer->out);
		printer_styled(printer, row->thread ? STYLE_DIM : NULL, label.name);
		printer_line(printer, STYLE_DIM, or_empty(label.file));
		label_free(&label);
		free(cells);
	}
	free(titles);
	free(headings);
}

void table_print(const struct printer *printer, struct rows *rows, bool per_thread)
{
	const struct profile *profile = rows->columns.profile;
	struct column *sorted = &rows->columns.items[rows->columns.sorted];
	struct layout layout = {
		.width = printer_width(printer),
		.labels = profile->interval ? label_widths_ahead(profile, per_thread)
					    : label_widths_of(rows),
		.is_steady = profile->interval,
		.pinned = sorted->rank != RANK_UNWANTED ? sorted : NULL,
	};
	char *title = sorted->title;
	size_t least_room = SIZE_MAX;

	sorted->title = alloc_printf("%s" MARK_SORTED, title);
	free(title);
	rows_drop_repeats(rows, layout.is_steady);
	layout_columns(&layout, rows);
	for (size_t block = 1; block <= layout.block_count; block++)
		least_room = MIN(least_room, label_room(printer, rows, block));
	rows_tell_apart(rows, least_room);
	for (size_t block = 1; block <= layout.block_count; block++)
		print_block(printer, rows, block);
}

static bool shows_kind(const struct columns *columns, enum column_kind kind)
{
	for (size_t i = 0; i < columns->count; i++) {
		if (columns->items[i].kind == kind && columns->items[i].block)
			return true;
	}
	return false;
}

/* Where a label had no room to say what its keys are. */
static void explain_keys(const struct printer *printer, const struct rows *rows)
{
	struct notes expressions = { 0 };

	for (const struct row *row = rows->items;
	     row < rows->items + rows->count && expressions.count < MOST_EXPRESSIONS; row++) {
		if (row->is_part || !row->function->keyed_by)
			continue;

		struct label label = row_label(row, label_room(printer, rows, 1), true);
		char *expression = shorten_middle(row->function->keyed_by, EXPRESSION_WIDTH);

		if (!label.file)
			notes_add(&expressions, "%s", expression);
		free(expression);
		label_free(&label);
	}

	char *list = phrase_list(expressions.lines, expressions.count, expressions.count, "or");

	if (*list)
		printer_note(printer, "The keys under a function are values of %s.", list);
	free(expressions.lines);
	free(list);
}

static void explain_parts(const struct printer *printer, const struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++) {
		if (starts_threads_after_keys(&rows->items[i])) {
			printer_note(
				printer,
				"A function's keys and its threads each divide the same calls.");
			return;
		}
	}
}

/* Its title, unless that means nothing without its heading. */
static const char *name_in_a_sentence(const struct column *column)
{
	return column->event >= 0 && strpbrk(column->name, ".:") ? column->name : column->title;
}

/* The foremost by name, and as many as fit into one line. The estimates' block has `observed`. */
static void explain_left_out(const struct printer *printer, const struct columns *columns)
{
	size_t room =
		MIN(printer_width(printer), USUAL_WIDTH) - strlen(LEFT_OUT_NOTE " and 99 more");
	size_t count = 0, total = 0, used = 0;
	char **names = NULL;

	for (enum column_rank rank = RANK_FIRST; rank < RANK_UNWANTED; rank++) {
		for (size_t i = 0; i < columns->count; i++) {
			const struct column *column = &columns->items[i];

			if (column->rank != rank || !layout_left_out(column) ||
			    column->kind == COLUMN_OBSERVED)
				continue;
			used += text_width(name_in_a_sentence(column)) + strlen(", ");
			if (!total++ || used <= room)
				*ARRAY_APPEND(names, count) =
					alloc_string(name_in_a_sentence(column));
		}
	}

	char *list = phrase_list(names, count, total, "and");

	if (total)
		printer_note(printer, LEFT_OUT_NOTE, list);
	free(names);
	free(list);
}

void table_explain(const struct printer *printer, const struct rows *rows, bool all)
{
	if (all || shows_kind(&rows->columns, COLUMN_SELF))
		printer_note(printer, EXCL_LEGEND);
	if (all || shows_kind(&rows->columns, COLUMN_SHARE))
		printer_note(printer, "%s", SHARE_LEGEND);
	if (all)
		return;
	explain_keys(printer, rows);
	explain_parts(printer, rows);
	explain_left_out(printer, &rows->columns);
}
