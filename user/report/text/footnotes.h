/* The sentences under the table: what its marks mean, and all that its figures leave out. */
#pragma once

#include "report/view/page.h"
#include "report/view/rows.h"
#include "report/view/view.h"

/* The flags that appear in the table's cells. */
struct flags_used {
	bool brief, in_noise;
};

/* With `repeats`, it leaves out what holds for the whole run, and an earlier interval has said. */
void footnotes_of_rows(const struct page *page, const struct profile *profile,
		       const struct rows *rows, struct flags_used flags, bool repeats);
/* What ends every view: the span that was counted, warnings, and last the slowdown. */
void footnotes_of_run(const struct page *page, const struct profile *profile,
		      const struct view_options *options);
/* The one note of footnotes_of_rows() that also goes under samples shown for lack of calls. */
void footnotes_of_uncalled(const struct page *page, const struct profile *profile);
