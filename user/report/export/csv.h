/* What the two kinds of CSV file share. Each field but a row's first comes with a comma before it.
 */
#pragma once

#include "report/view/view.h"

/* The columns `elapsed_ns` and `final`. */
void csv_start_row(FILE *out, const struct profile *profile);
/* `EVENT.FIGURE`. */
void csv_write_title(FILE *out, const char *event, const char *figure);
/* NULL and 0 give an empty field. */
void csv_write_text(FILE *out, const char *raw);
void csv_write_address(FILE *out, uint64_t vaddr);
void csv_write_id(FILE *out, int64_t id);

void csv_write_tree(FILE *out, const struct profile *profile, const struct view_options *options);
