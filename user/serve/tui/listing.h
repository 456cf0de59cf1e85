/* The screen's list: rows that can be filtered, sorted by any column, and scrolled sideways. */
#pragma once

#include "report/text/table.h"

/* Sizes the columns, and gives each row a qualifier, if only an empty one. */
void listing_lay_out(struct rows *listing);
/* Keeps the rows whose name holds the text, in either case, with their functions or keys. */
void listing_filter(struct rows *listing, const char *text);
/* Greatest first, and rows without a figure last. The column after the last is the name, from A.
 * Keys stay under their function. */
void listing_sort(struct rows *listing, size_t column, bool reversed);

/* The row with that id, which may be NULL; else NULL. */
const struct row *listing_find(const struct rows *listing, const char *id);
/* The columns from `first` on that fit into `room`; at least one does. */
struct column_range listing_fit(const struct columns *columns, size_t first, size_t room);
/* Where a column, or the name, is among later ones, which may have gained some; else 0. */
size_t listing_follow_column(const struct columns *from, size_t column, const struct columns *to);
