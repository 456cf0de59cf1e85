/* The screen's list: rows that can be filtered, and sorted by any column. */
#pragma once

#include "report/text/table.h"

/* The screen shows only this block of a layout. Sorting by another column brings that into it. */
#define LISTING_BLOCK 1

/* Gives each row a qualifier, if only an empty one. */
void listing_qualify(struct rows *listing);
void listing_lay_out(struct rows *listing, size_t sort_column, size_t width, size_t name_width);
/* Keeps the rows whose name holds the text, in either case, with their functions or keys. */
void listing_filter(struct rows *listing, const char *text);
/* Greatest first, and rows without a figure last. The column after the last is the name, from A.
 * Keys stay under their function. */
void listing_sort(struct rows *listing, size_t column, bool reversed);

/* The row with that id, which may be NULL; else NULL. */
const struct row *listing_find(const struct rows *listing, const char *id);
/* Where a column, or the name, is among later ones, which may have gained some. Else it is
 * the one to start with. */
size_t listing_follow_column(const struct columns *from, size_t column, const struct columns *to);
