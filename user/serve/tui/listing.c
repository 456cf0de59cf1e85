#include "serve/tui/listing.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

/* No column is narrower than most figures get, so that few move as the figures change. */
#define COLUMN_LEAST_WIDTH 6

struct order {
	size_t column;
	bool by_name, reversed;
};

void listing_lay_out(struct rows *listing)
{
	table_size_columns(listing, COLUMN_LEAST_WIDTH, false);
	for (struct row *row = listing->items; row < listing->items + listing->count; row++) {
		double observed = row->function ? 1 - row->function->estimate.unobserved : 1;
		struct figure share =
			figure_printf(" (%s observed)", figure_percent(observed).text);
		char *qualifier = row->qualifier;

		row->qualifier =
			alloc_printf("%s%s", or_empty(qualifier), observed == 1 ? "" : share.text);
		free(qualifier);
	}
}

void listing_filter(struct rows *listing, const char *text)
{
	char *glob = alloc_printf("*%s*", text);
	size_t kept = 0;

	for (size_t i = 0; i < listing->count; i++) {
		const char *name = listing->items[i].name;

		/* Brackets and stars may be the name's own. */
		if (strcasestr(name, text) || fnmatch(glob, name, FNM_CASEFOLD) == 0)
			listing->items[kept++] = listing->items[i];
		else
			row_free(&listing->items[i]);
	}
	listing->count = kept;
	free(glob);
}

static int compare_rows(const void *left_row, const void *right_row, void *context)
{
	const struct row *left = left_row, *right = right_row;
	const struct order *order = context;
	int result = 0;

	if (!order->by_name) {
		double a = left->cells[order->column].value, b = right->cells[order->column].value;

		if (!isnan(a) != !isnan(b))
			return isnan(a) ? 1 : -1;
		result = (a < b) - (a > b);
	}
	if (!result)
		result = strcmp(left->name, right->name);
	if (!result)
		result = strcmp(left->key, right->key);
	return order->reversed ? -result : result;
}

void listing_sort(struct rows *listing, size_t column, bool reversed)
{
	struct order order = { column, column >= listing->columns.count, reversed };

	if (listing->count)
		qsort_r(listing->items, listing->count, sizeof(*listing->items), compare_rows,
			&order);
}

const struct row *listing_find(const struct rows *listing, const char *key)
{
	for (size_t i = 0; key && i < listing->count; i++) {
		if (strcmp(listing->items[i].key, key) == 0)
			return &listing->items[i];
	}
	return NULL;
}

struct column_range listing_fit(const struct columns *columns, size_t first, size_t room)
{
	struct column_range range = { first, columns->count };

	while (range.end > first + 1 && table_width(columns, range) > room)
		range.end--;
	return range;
}

size_t listing_follow_column(const struct columns *from, size_t column, const struct columns *to)
{
	if (column >= from->count)
		return from->count ? to->count : 0;
	for (size_t i = 0; i < to->count; i++) {
		if (strcmp(from->items[column].group, to->items[i].group) == 0 &&
		    strcmp(from->items[column].title, to->items[i].title) == 0)
			return i;
	}
	return 0;
}
