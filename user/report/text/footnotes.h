/* The sentences under the table: what its marks mean, and all that its figures leave out. */
#pragma once

#include "report/text/printer.h"
#include "report/view/rows.h"
#include "report/view/view.h"

/*
 * With `all_marks`, it also explains those that no cell has. With `repeats`, it leaves out what
 * holds for the whole run, and an earlier interval has said.
 */
void footnotes_of_rows(const struct printer *printer, const struct profile *profile,
		       const struct rows *rows, bool all_marks, bool repeats);
/* What ends every view: the span that was counted, warnings, and last the slowdown. */
void footnotes_of_run(const struct printer *printer, const struct profile *profile,
		      const struct view_options *options);
/* The one note of footnotes_of_rows() that also goes under samples shown for lack of calls. */
void footnotes_of_uncalled(const struct printer *printer, const struct profile *profile);
