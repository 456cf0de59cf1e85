/* The screen's list of functions, exact or sampled, as cells that can be sorted by any column. */
#pragma once

#include "report/text/columns.h"

struct listing_column {
	char *title;
	char *group; /* the title over it and its neighbours; NULL for none */
	size_t width;
};

struct listing_row {
	char *name, *place; /* escaped; the second tells it from its namesakes, or is empty */
	char *key;          /* the same in every profile of the run */
	size_t index;       /* among the profile's functions, or the tree's frames */
	struct cell *cells;
};

struct listing {
	struct listing_column *columns;
	size_t column_count;
	struct listing_row *rows;
	size_t row_count;
};

/* The functions that were called. */
void listing_of_calls(const struct profile *profile, struct listing *listing);
/* The threads that called one, in the same columns. Its rows have no `place`. */
void listing_of_threads(const struct profile *profile, const struct profile_function *function,
			struct listing *listing);
/* The frames that hold any of that metric. */
void listing_of_tree(const struct profile_tree *tree, size_t metric, struct listing *listing);
void listing_free(struct listing *listing);

/* Keeps the rows whose name holds the text, in either case. */
void listing_filter(struct listing *listing, const char *text);
/* Greatest first, and rows without a figure last. The column after the last is the name, from A. */
void listing_sort(struct listing *listing, size_t column, bool reversed);

/* The row with that key, which may be NULL; else NULL. */
const struct listing_row *listing_find(const struct listing *listing, const char *key);
/* One past the last column that fits into `room`, with a space after each; at least one does. */
size_t listing_columns_end(const struct listing *listing, size_t first, size_t room);
/* Whether two columns stand under the same title, or both under none. */
bool listing_same_group(const struct listing *listing, size_t left, size_t right);
/* Where a column, or the name, is in a later listing, which may have gained some; else 0. */
size_t listing_follow_column(const struct listing *from, size_t column, const struct listing *to);
/* With its flags, and a space in place of the one that follows. */
struct figure listing_cell_text(const struct cell *cell);
