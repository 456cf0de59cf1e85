/* The sentences under a report: the legend of its table, and its notes. */
#pragma once

#include "report/text/printer.h"
#include "report/view/rows.h"
#include "report/view/view.h"

/*
 * What the table's marks mean, and its labels in full. With `all_marks`, it also explains those
 * that no cell has. With `repeats`, it leaves out what an earlier interval has said.
 */
void footnotes_of_rows(const struct printer *printer, const struct rows *rows, bool all_marks,
		       bool repeats);
/* What ends every view: the list of report/view/notes.h. */
void footnotes_of_run(const struct printer *printer, const struct profile *profile,
		      const struct view_options *options);
