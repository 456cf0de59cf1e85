/* What the table and the Markdown of a comparison say alike. The caller frees each string. */
#pragma once

#include "profile/compare.h"

enum diff_column {
	DIFF_VERDICT,
	DIFF_CHANGE,
	DIFF_INTERVAL,
	DIFF_OLD,
	DIFF_NEW,
	DIFF_CALLS,
	DIFF_COLUMN_COUNT,
};

extern const char *const diff_headings[DIFF_COLUMN_COUNT];

/* These hold no text of the user's. */
char *diff_cell(const struct comparison *comparison, const struct change *change,
		enum diff_column column);
/* How many functions have which verdict. */
char *diff_summary(const struct comparison *comparison);
/* What the gate decided; NULL without one. */
char *diff_outcome(const struct comparison *comparison);
char *diff_runs(const struct profile *profile);

/* Escaped, at least 24 columns wide, and with the place that tells namesakes apart. */
char *diff_name(const struct change *change, size_t columns);
/* How many functions were added or removed. */
size_t diff_unpaired(const struct comparison *comparison);
