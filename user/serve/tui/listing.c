#include "serve/tui/listing.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/view/caveats.h"
#include "report/view/keys.h"

struct order {
	size_t column;
	bool by_name, reversed;
};

static char *qualify(const struct row *row)
{
	const struct profile_function *function = row->is_part ? NULL : row->function;
	char *conditions = function ? caveat_conditions(function) : NULL;
	struct text_buffer text;
	FILE *out = text_buffer_open(&text);

	fputs(or_empty(row->qualifier), out);
	if (function && function->estimate.unobserved > 0)
		fprintf(out, " (%s observed)",
			figure_percent(1 - function->estimate.unobserved).text);
	if (function && function->keyed_by) {
		fputs(" by ", out);
		text_print(out, function->keyed_by);
	}
	if (conditions)
		fprintf(out, " where %s", conditions);
	free(conditions);
	return text_buffer_close(&text);
}

void listing_qualify(struct rows *listing)
{
	for (struct row *row = listing->items; row < listing->items + listing->count; row++) {
		char *qualifier = qualify(row);

		free(row->qualifier);
		row->qualifier = qualifier;
	}
}

/* Past the parts that follow the row. */
static size_t group_end(const struct rows *listing, size_t first)
{
	size_t end = first + 1;

	while (end < listing->count && listing->items[end].is_part)
		end++;
	return end;
}

/* Brackets and stars may be the name's own. */
static bool matches(const struct row *row, const char *text, const char *glob)
{
	return strcasestr(row->name, text) || fnmatch(glob, row->name, FNM_CASEFOLD) == 0;
}

void listing_filter(struct rows *listing, const char *text)
{
	char *glob = alloc_printf("*%s*", text);
	struct row *rows = listing->items;
	size_t kept = 0;

	for (size_t first = 0, end; first < listing->count; first = end) {
		bool keeps_all = matches(&rows[first], text, glob), keeps_any = keeps_all;

		end = group_end(listing, first);
		for (size_t i = first + 1; i < end && !keeps_any; i++)
			keeps_any = matches(&rows[i], text, glob);
		for (size_t i = first; i < end; i++) {
			if (i == first ? keeps_any : keeps_all || matches(&rows[i], text, glob))
				rows[kept++] = rows[i];
			else
				row_free(&rows[i]);
		}
	}
	listing->count = kept;
	free(glob);
}

/* The rows for several keys come last, in any order of the others. */
static int rank_of(const struct row *row)
{
	return row->key ? 2 * key_is_other(row->key) : row->is_part && !row->thread;
}

static int compare_rows(const void *left_row, const void *right_row, void *context)
{
	const struct row *left = left_row, *right = right_row;
	const struct order *order = context;
	int result = 0;

	if (rank_of(left) != rank_of(right))
		return rank_of(left) - rank_of(right);
	if (!order->by_name) {
		double a = left->cells[order->column].value, b = right->cells[order->column].value;

		if (!isnan(a) != !isnan(b))
			return isnan(a) ? 1 : -1;
		result = (a < b) - (a > b);
	}
	if (!result)
		result = (left->key ? strverscmp : strcmp)(left->name, right->name);
	if (!result)
		result = strcmp(left->id, right->id);
	return order->reversed ? -result : result;
}

static int compare_groups(const void *left, const void *right, void *order)
{
	return compare_rows(((const struct rows *)left)->items, ((const struct rows *)right)->items,
			    order);
}

void listing_sort(struct rows *listing, size_t column, bool reversed)
{
	struct order order = { column, column >= listing->columns.count, reversed };
	struct rows *groups = alloc_zeroed(listing->count, sizeof(*groups));
	struct row *sorted = alloc_zeroed(listing->count, sizeof(*sorted));
	size_t count = 0;

	for (size_t first = 0, end; first < listing->count; first = end) {
		struct row *row = &listing->items[first];

		end = group_end(listing, first);
		groups[count++] = (struct rows){ .items = row, .count = end - first };
		qsort_r(row + !row->is_part, end - first - !row->is_part, sizeof(*row),
			compare_rows, &order);
	}
	qsort_r(groups, count, sizeof(*groups), compare_groups, &order);
	for (size_t i = 0, at = 0; i < count; at += groups[i++].count)
		memcpy(sorted + at, groups[i].items, groups[i].count * sizeof(*sorted));
	if (count)
		memcpy(listing->items, sorted, listing->count * sizeof(*sorted));
	free(sorted);
	free(groups);
}

const struct row *listing_find(const struct rows *listing, const char *id)
{
	for (size_t i = 0; id && i < listing->count; i++) {
		if (strcmp(listing->items[i].id, id) == 0)
			return &listing->items[i];
	}
	return NULL;
}

void listing_lay_out(struct rows *listing, size_t sort_column, size_t width, size_t name_width)
{
	const struct columns *columns = &listing->columns;
	struct layout layout = {
		.width = width,
		.labels = { name_width, name_width },
		.is_steady = true,
		.pinned = sort_column < columns->count ? &columns->items[sort_column] : NULL,
	};

	layout_columns(&layout, listing);
}

static size_t first_sort_column(const struct columns *columns)
{
	if (!columns->count || columns->items[columns->sorted].rank != RANK_UNWANTED)
		return columns->sorted;

	size_t column = 0;

	while (column < columns->count && columns->items[column].rank == RANK_UNWANTED)
		column++;
	return column;
}

size_t listing_follow_column(const struct columns *from, size_t column, const struct columns *to)
{
	if (from->count && column >= from->count)
		return to->count;
	for (size_t i = 0; from->count && i < to->count; i++) {
		if (strcmp(from->items[column].heading, to->items[i].heading) == 0 &&
		    strcmp(from->items[column].name, to->items[i].name) == 0)
			return i;
	}
	return first_sort_column(to);
}
