/*
 * All that a table of functions shows: its rows in their order, under distinct labels, and with a
 * cell for each column. What prints it needs no call tree, and works nothing out.
 */
#pragma once

#include "report/view/columns.h"
#include "report/view/view.h"

/* What a label gets in a title or a sentence. */
#define LABEL_LEAST_WIDTH 24
/* It never has to fit into less than this, which holds its title and a footnote's number. */
#define LABEL_SQUEEZED_WIDTH 14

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
	char *fitted;       /* by rows_fit_names(), as the next; else NULL */
	bool has_relatives; /* another row is an overload, or an instantiation of the same template
			     */
	size_t label_width; /* by rows_tell_apart(): what its label gets in any block; else 0 */
	char *id;           /* the same in every profile of the run */
	size_t footnote;    /* from 1, where the label alone would be another row's too; else 0 */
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

/* The room in which no label is cut. */
struct label_widths {
	size_t name, whole; /* without its file, and with it */
};

/* Whether the function gets a row. */
bool rows_show(const struct profile_function *function);
bool rows_show_tally(const struct tally *tally);

/*
 * With the options' columns, in the order of their event's total, or else of the wall time. With
 * `per_thread`, a function's threads follow it.
 */
void rows_build(const struct profile *profile, const struct view_options *options,
		struct rows *rows);
/* The same columns, and no rows yet. */
void rows_start(const struct profile *profile, const struct view_options *options,
		struct rows *rows);
/* The event that gives the order, or SORT_BY_CALLS. */
int rows_sort_event(const struct columns *columns);
/* Appends a row for some of the function's calls. */
struct row *rows_add_part(struct rows *rows, const struct profile_function *function,
			  const struct tally *tally, const char *name);
/* Appends the threads that called it. */
void rows_add_threads(struct rows *rows, const struct profile_function *function);
/*
 * Does without `excl` where that equals the total in every row, unless it was asked for. With
 * `looks_ahead`, only if it will in later intervals too.
 */
void rows_drop_repeats(struct rows *rows, bool looks_ahead);
/* The frames that hold any of that metric, with their own cost and their total. */
void rows_of_tree(const struct profile_tree *tree, size_t metric, struct rows *rows);
void row_free(struct row *row);
void rows_free(struct rows *rows);

/* Gives qualifiers to functions of the same name, and to spans. */
void rows_qualify(struct rows *rows);
/* Shortens the functions' names together, so that they stay apart. */
void rows_fit_names(struct rows *rows, size_t width);
/* Allocated: that name if it fits, and else one that does. */
char *row_short_name(const struct row *row, size_t width);
/* Fixes each label at this width, also for wider places. Those that are still alike get footnotes.
 */
void rows_tell_apart(struct rows *rows, size_t width);

/* The file is left out where the name needs the room. */
struct label row_label(const struct row *row, size_t width, bool with_file);
void label_free(struct label *label);
struct label_widths label_widths_of(const struct rows *rows);
/* For the rows that any interval may have; SIZE_MAX where that cannot be told. */
struct label_widths label_widths_ahead(const struct profile *profile, bool per_thread);
