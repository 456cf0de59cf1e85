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
	bool is_part; /* of its function, whose row it follows: a thread, a key, or further keys */
	const struct profile_thread *thread;
	const struct profile_key *key;
	const struct tally *tally; /* also NULL for further keys */
	size_t index;              /* among the profile's functions, or the tree's frames */
	char *name;                /* escaped, as the next */
	char *qualifier; /* its module or file, where another row has the same name; else NULL */
	bool qualified_by_file;
	char *id;        /* the same in every profile of the run */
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
	char *file; /* " [foo.c]", " by arg0", or NULL */
};

/* Whether the function gets a row. */
bool rows_show(const struct profile_function *function);
bool rows_show_tally(const struct tally *tally);

/* Sorted by an event's total, "calls", or NULL for the first column. A function's threads follow
 * it. */
void rows_build(const struct profile *profile, const char *event, bool per_thread,
		struct rows *rows);
/* That `event` as an index, or SORT_BY_CALLS. */
int rows_sort_event(const struct profile *profile, const struct columns *columns,
		    const char *event);
/* Appends a row for some of the function's calls. */
struct row *rows_add_part(struct rows *rows, const struct profile_function *function,
			  const struct tally *tally, const char *name);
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
