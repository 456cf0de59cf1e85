/* Rows under their columns' titles. A column is as wide as its `width`, and a gap follows it. */
#pragma once

#include "report/text/printer.h"
#include "report/view/rows.h"

/* The columns from `first` up to, but without, `end`. */
struct column_range {
	size_t first, end;
};

/* Sets each column's width. With `marks_hang`, a time's mark takes the gap before it. */
void table_size_columns(struct rows *rows, size_t least_width, bool marks_hang);
size_t table_width(const struct columns *columns, struct column_range range);

/* Each is allocated. The first is empty if no group has a title. */
char *table_group_titles(const struct columns *columns, struct column_range range);
char *table_titles(const struct columns *columns, struct column_range range, const char *last);
char *table_cells(const struct columns *columns, struct column_range range, const struct row *row,
		  bool colour);

/* Lays all columns out in blocks, each after an empty line and with the labels at its right. */
void table_print(const struct printer *printer, struct rows *rows);
