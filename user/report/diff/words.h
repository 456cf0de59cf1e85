/* What the table, the Markdown and the page of a comparison say alike. The caller frees each
 * string. */
#pragma once

#include <stdio.h>

#include "profile/compare.h"
#include "report/view/figure.h"

enum diff_column {
	DIFF_VERDICT,
	DIFF_CHANGE,
	DIFF_INTERVAL,
	DIFF_OLD,
	DIFF_NEW,
	DIFF_DETAIL, /* the calls, or for samples, whether the figures are with callees */
	DIFF_COLUMN_COUNT,
};

const char *diff_heading(const struct comparison *comparison, enum diff_column column);

struct diff_row {
	const struct change *function, *change; /* the same, or the second is of one of its keys */
};

/*
 * Each function, and under it the keys that fail and others up to `most` in all. Of samples, only
 * that many of the inconclusive functions, and minor ones only if it is SIZE_MAX.
 */
struct diff_row *diff_rows(const struct comparison *comparison, size_t most, size_t *count);
/* How many functions and keys there are. */
size_t diff_count_all(const struct comparison *comparison);

/* These hold no text of the user's. */
struct figure diff_cell(const struct comparison *comparison, const struct change *change,
			enum diff_column column);
/* Ends a line with how many functions have which verdict. */
void diff_print_summary(FILE *out, const struct comparison *comparison);
/* What the gate decided; NULL without one. */
char *diff_outcome(const struct comparison *comparison);

/* What is compared. `print_name` prints the event and the files' names. */
void diff_print_subject(FILE *out, const struct comparison *comparison,
			void (*print_name)(FILE *out, const char *name));
/* Escaped, at least 16 columns wide, and with the place that tells namesakes apart. */
char *diff_name(const struct change *change, size_t columns);
/* That of each row's function, such that long names do not read alike. */
char **diff_names(const struct diff_row *rows, size_t count, size_t columns);
/* As diff_name(), a key's text. */
char *diff_key(const struct change *change, size_t columns);
/* How many functions were added or removed, and so not judged. */
size_t diff_unpaired(const struct comparison *comparison);
