/* Rows under their columns' headings and titles, with the labels at the right. */
#pragma once

#include "report/text/layout.h"
#include "report/text/printer.h"

/* The lines of one block of a layout, allocated. The first is empty if there is no heading. */
char *table_headings(const struct columns *columns, size_t block);
char *table_titles(const struct columns *columns, size_t block, const char *last);
/* Up to where the label starts. */
char *table_cells(const struct columns *columns, size_t block, const struct row *row, bool colour);

/* Lays the columns out, and prints each block after an empty line. */
void table_print(const struct printer *printer, struct rows *rows, bool per_thread);
/*
 * What the titles and labels that table_print() showed leave unsaid, and which columns it had no
 * room for. With `all`, it explains every column, and needs no layout.
 */
void table_explain(const struct printer *printer, const struct rows *rows, bool all);
