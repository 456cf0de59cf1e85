/*
 * All that a table of functions shows: its rows in their order, under distinct labels, and with a
 * cell for each column. What prints it needs no call tree, and works nothing out.
 */
#pragma once

#include "report/view/columns.h"

/* A label never has to fit into less. */
#define LABEL_LEAST_WIDTH 24

struct row {
	const struct profile_function *function; /* NULL in the rows of a tree, as is `tally` */
	const struct profile_thread *thread;     /* NULL in the function's own row */
	const struct tally *tally;
	size_t index;    /* among the profile's functions, or the tree's frames */
	char *name;      /* escaped, as the next */
	char *qualifier; /* its module or file, where another row has the same name; else NULL */
	bool qualified_by_file;
	char *key;       /* the same in every profile of the run */
	size_t footnote; /* from 1, where the label alone would be another row's too; else 0 */
	uint64_t total, wall_ns; /* the sort keys */
	struct cell *cells;
};

struct rows {
	struct columns columns;
	struct row *items;
	size_t count;
};

struct label {
	char *name;
	char *file; /* " [foo.c]", or NULL */
};

/* Whether the function gets a row. */
bool rows_show(const struct profile_function *function);
/* How many do not, but for those that the list of what --hot left out explains. */
size_t rows_count_hidden(const struct profile *profile, bool throttled);
/* Why they do not: never called, or throttled and never seen. Allocated, or NULL for none. */
char *rows_explain_uncalled(const struct profile *profile);
char *rows_explain_unseen(const struct profile *profile);

/* Sorted by an event's total, "calls", or NULL for the first column. A function's threads follow
 * it. */
void rows_build(const struct profile *profile, const char *event, bool per_thread,
		struct rows *rows);
/* The threads that called one function, in the same columns. */
void rows_of_threads(const struct profile *profile, const struct profile_function *function,
		     struct rows *rows);
/* The frames that hold any of that metric, with their own cost and their total. */
void rows_of_tree(const struct profile_tree *tree, size_t metric, struct rows *rows);
void row_free(struct row *row);
void rows_free(struct rows *rows);
/* Gives footnotes to rows whose labels are alike at this width. Call it for each width in use. */
void rows_tell_apart(struct rows *rows, size_t width, bool with_file);

/* The file is left out where the name needs the room. */
struct label row_label(const struct row *row, size_t width, bool with_file);
void label_free(struct label *label);
