/* The table's rows: which functions are shown, in which order, and under which distinct labels. */
#pragma once

#include "profile/tree_flat.h"

/* A label never has to fit into less. */
#define LABEL_LEAST_WIDTH 24
/* In place of an event's index. */
#define SORT_BY_CALLS (-2)

struct row {
	const struct profile_function *function;
	const struct profile_thread *thread; /* NULL in the function's own row */
	const struct tally *tally;
	const struct flat_row *samples; /* NULL if none were taken, and for a thread or a region */
	char *name;                     /* escaped, as the next */
	char *qualifier; /* its module or file, where another row has the same name; else NULL */
	bool qualified_by_file;
	size_t footnote; /* from 1, where the label alone would be another row's too; else 0 */
	uint64_t total, wall_ns; /* the sort keys */
};

struct rows {
	struct row *items;
	size_t count;
	struct flat_row *samples;
	uint64_t sample_count;
};

struct label {
	char *name;
	char *file; /* " [foo.c]", or NULL */
};

/* Whether the function gets a row. */
bool rows_show(const struct profile_function *function);
/* Sorted by the total of the event with that index. A function's threads follow it. */
void rows_build(const struct profile *profile, int sort_event, bool per_thread, struct rows *rows);
void rows_free(struct rows *rows);
/* Gives footnotes to rows whose labels are alike at this width. Call it for each width in use. */
void rows_tell_apart(struct rows *rows, size_t width, bool with_file);

/* The file is left out where the name needs the room. */
struct label row_label(const struct row *row, size_t width, bool with_file);
void label_free(struct label *label);
