#include "report/text/layout.h"

#include <string.h>
#include <sys/param.h>

#include "core/text.h"
#include "report/text/printer.h"

#define NARROW_TERMINAL 80
/* A name can be read in this. It gives way only to the columns that every table has. */
#define READABLE_WIDTH 20
/* Beyond this, long names get only what all the columns leave. */
#define AMPLE_WIDTH 36
/* Most figures are no wider. */
#define STEADY_WIDTH 6
/* What a long heading is worth. */
#define MOST_PADDING 3

enum spacing {
	SPACING_NARROW,
	SPACING_GROUPS, /* narrow only under one heading */
	SPACING_WIDE,
};

struct column *layout_next(const struct columns *columns, size_t block, const struct column *after)
{
	for (size_t i = after ? (size_t)(after - columns->items) + 1 : 0; i < columns->count; i++) {
		if (columns->items[i].block == block)
			return &columns->items[i];
	}
	return NULL;
}

const struct column *layout_group_end(const struct columns *columns, const struct column *first)
{
	const struct column *last = first;

	for (const struct column *next; (next = layout_next(columns, first->block, last)) &&
					strcmp(next->heading, first->heading) == 0;)
		last = next;
	return last;
}

const struct column *layout_brief_column(const struct columns *columns, size_t block)
{
	const struct column *column = layout_next(columns, block, NULL);

	while (column && !column->marks_brief)
		column = layout_next(columns, block, column);
	return column;
}

size_t layout_label_start(const struct columns *columns, size_t block)
{
	size_t start = 0;

	for (const struct column *column = NULL; (column = layout_next(columns, block, column));)
		start = column->end + GAP_WIDTH;
	return start;
}

bool layout_left_out(const struct column *column)
{
	return !column->block && column->rank != RANK_UNWANTED;
}

/* What a group needs beyond its room, to hold its heading and a gap. */
static size_t padding_for(const struct column *first, size_t room)
{
	size_t needed = text_width(or_empty(first->long_heading)) + GAP_WIDTH;

	if (!first->long_heading || needed > room + MOST_PADDING)
		needed = text_width(first->heading) + GAP_WIDTH;
	return MAX(needed, room) - room;
}

/* Returns where the labels start. */
static size_t place(const struct columns *columns, size_t block, enum spacing spacing)
{
	const struct column *brief = layout_brief_column(columns, block), *last = NULL;
	const struct column *first = NULL;
	size_t at = 0;

	for (struct column *column = NULL; (column = layout_next(columns, block, column));) {
		if (!last) {
			first = column;
			last = layout_group_end(columns, column);
		}
		column->start = at;
		column->end = at + column->width;

		bool is_wide = spacing == SPACING_WIDE || column == brief ||
			       (spacing == SPACING_GROUPS && column == last);
		size_t gap = is_wide ? GAP_WIDTH : 1;

		if (column == last) {
			const struct column *next = layout_next(columns, block, column);
			/* A heading needs a gap only before another. */
			size_t beyond = !next            ? LAYOUT_OVERHANG + GAP_WIDTH
					: *next->heading ? gap
							 : gap + GAP_WIDTH;

			column->end += padding_for(first, column->end + beyond - first->start);
			last = NULL;
		}
		at = column->end + gap;
	}
	return layout_label_start(columns, block);
}

/* What the labels keep beside a column of that rank. */
static size_t label_room(const struct layout *layout, enum column_rank rank)
{
	size_t spare = layout->width - MIN(layout->width, NARROW_TERMINAL);
	size_t ample = MIN(AMPLE_WIDTH, READABLE_WIDTH + spare * 2 / 5);
	size_t room = rank >= RANK_FIRST && rank <= RANK_STDDEV ? 0
		      : rank <= RANK_SAMPLES ? MIN(layout->labels.name, READABLE_WIDTH)
		      : rank <= RANK_EVENTS  ? MIN(layout->labels.whole, READABLE_WIDTH)
					     : MIN(layout->labels.whole, ample);

	return MAX(room, LABEL_SQUEEZED_WIDTH);
}

static bool fits(const struct layout *layout, const struct columns *columns, size_t block,
		 enum spacing spacing, enum column_rank rank)
{
	return place(columns, block, spacing) + label_room(layout, rank) <= layout->width;
}

/* An event of -e keeps its columns together. Returns the index after those. */
static size_t move_to(const struct layout *layout, struct columns *columns, size_t first,
		      size_t block)
{
	const struct column *head = &columns->items[first];
	size_t end = first;

	do {
		if (columns->items[end].rank == head->rank &&
		    &columns->items[end] != layout->pinned)
			columns->items[end].block = block;
		end++;
	} while (head->rank == RANK_EVENTS && head->kind != COLUMN_RATIO && end < columns->count &&
		 columns->items[end].event == head->event &&
		 columns->items[end].kind != COLUMN_RATIO);
	return end;
}

static bool holds_only(const struct columns *columns, size_t block, size_t first, size_t end)
{
	return layout_next(columns, block, NULL) == &columns->items[first] &&
	       !layout_next(columns, block, &columns->items[end - 1]);
}

/*
 * Once a column has found no room, none of a lesser rank takes its place. Chosen ones come before
 * those that every table has, which may then use what is left of a further block.
 */
static void fill_blocks(struct layout *layout, struct columns *columns)
{
	bool is_full = false;

	layout->block_count = 1;
	for (size_t i = 0; i < columns->count; i++)
		columns->items[i].block = &columns->items[i] == layout->pinned;
	for (enum column_rank rank = 0; rank < RANK_UNWANTED; rank++) {
		for (size_t i = 0; i < columns->count; i++) {
			const struct column *column = &columns->items[i];
			size_t block = layout->block_count;

			if (column->rank != rank || column->block || (is_full && !column->is_asked))
				continue;

			size_t end = move_to(layout, columns, i, block);
			bool may_narrow = rank <= RANK_EXCL && block == 1;

			if (holds_only(columns, block, i, end) ||
			    fits(layout, columns, block, may_narrow ? SPACING_NARROW : SPACING_WIDE,
				 rank))
				continue;
			is_full |= rank != RANK_CHOSEN;
			move_to(layout, columns, i, column->is_asked ? ++layout->block_count : 0);
		}
	}
}

/* Narrow gaps are also worth it where they leave nothing out. */
static void choose_blocks(struct layout *layout, struct columns *columns)
{
	layout->block_count = 1;
	for (struct column *column = columns->items; column < columns->items + columns->count;
	     column++)
		column->block = column->rank != RANK_UNWANTED || column == layout->pinned;
	if (!fits(layout, columns, 1, SPACING_NARROW, RANK_LAST))
		fill_blocks(layout, columns);
}

static enum spacing choose_spacing(const struct layout *layout, const struct columns *columns,
				   size_t block)
{
	enum spacing spacing = SPACING_WIDE;

	while (spacing > SPACING_NARROW && !fits(layout, columns, block, spacing, RANK_LAST))
		spacing--;
	return spacing;
}

static void widen_to_figures(struct rows *rows)
{
	for (size_t i = 0; i < rows->columns.count; i++) {
		struct column *column = &rows->columns.items[i];

		for (size_t row = 0; row < rows->count; row++) {
			const struct cell *cell = &rows->items[row].cells[i];
			size_t width = text_width(cell_mark(cell)) +
				       text_width(column_figure(column, cell).text);

			column->width = MAX(column->width, width);
		}
	}
}

void layout_columns(struct layout *layout, struct rows *rows)
{
	struct columns *columns = &rows->columns;

	for (size_t i = 0; i < columns->count; i++)
		columns->items[i].width = MAX(text_width(columns->items[i].title),
					      layout->is_steady ? STEADY_WIDTH : 0);
	if (!layout->is_steady)
		widen_to_figures(rows);
	choose_blocks(layout, columns);

	enum spacing spacing = choose_spacing(layout, columns, 1);

	/* In a series, wide figures take their room from the labels for as long as those have any.
	 */
	if (layout->is_steady) {
		bool overflows = false;

		widen_to_figures(rows);
		for (size_t block = 1; block <= layout->block_count; block++)
			overflows |= !fits(layout, columns, block,
					   block == 1 ? spacing : SPACING_NARROW, RANK_FIRST);
		if (overflows) {
			choose_blocks(layout, columns);
			spacing = choose_spacing(layout, columns, 1);
		}
	}
	for (size_t block = 1; block <= layout->block_count; block++)
		place(columns, block,
		      block == 1 ? spacing : choose_spacing(layout, columns, block));
}
