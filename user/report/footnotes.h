/* The sentences under the table: what its marks mean, and all that its figures leave out. */
#pragma once

#include "report/rows.h"
#include "report/view.h"

/* The flags that appear in the table's cells. */
struct flags_used {
	bool brief, in_noise;
};

void footnotes_write(FILE *out, const struct profile *profile, const struct rows *rows,
		     struct flags_used flags, const struct view_options *options);
