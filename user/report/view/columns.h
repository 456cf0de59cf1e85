/* The columns of a table of functions, and what each shows of a tally. */
#pragma once

#include "core/profile.h"
#include "report/view/figure.h"

/* `self` is the samples' word, and leaves out all callees. Exact calls know only measured ones. */
#define EXCL_TITLE "excl"
#define EXCL_LEGEND EXCL_TITLE " (exclusive) is a function's cost without its measured callees."
#define SHARE_LEGEND                                                                               \
	"%run is wall as a share of the time measured; threads can add up to over 100%."

enum column_kind {
	COLUMN_TOTAL,
	COLUMN_SELF,
	COLUMN_MEAN,
	COLUMN_STDDEV,
	COLUMN_MIN,
	COLUMN_P50, /* in the order of enum percentile */
	COLUMN_P90,
	COLUMN_P99,
	COLUMN_MAX,
	COLUMN_RATIO,
	COLUMN_SHARE,    /* the total over the time in which the function was measured */
	COLUMN_CALLS,    /* from here on, they have no event */
	COLUMN_OBSERVED, /* from here on, they belong to a function, and not to a tally */
	COLUMN_OWN_SAMPLES,
	COLUMN_ALL_SAMPLES,
	COLUMN_KIND_COUNT,
};

enum column_unit {
	UNIT_COUNT,
	UNIT_DURATION,
	UNIT_MICROSECONDS,
	UNIT_SHARE,
};

/* The order in which columns get room. */
enum column_rank {
	RANK_CHOSEN, /* by name, with --columns */
	RANK_FIRST,
	RANK_LEAD_MEAN,
	RANK_LEAD_TOTAL,
	RANK_STDDEV, /* from RANK_FIRST to here, 80 columns hold them all */
	RANK_OBSERVED,
	RANK_ALL, /* the others of --columns all */
	RANK_SAMPLES,
	RANK_EVENTS, /* those of -e */
	RANK_IPC,    /* from here on, they take only what the names do not need */
	RANK_SWITCHES,
	RANK_INSTRUCTIONS,
	RANK_EXCL, /* up to here, they are worth narrower gaps */
	RANK_OFF_CPU,
	RANK_P50,
	RANK_SHARE,
	RANK_P90,
	RANK_MIN,
	RANK_ON_CPU,
	RANK_LAST,
	RANK_UNWANTED,
};

struct column {
	char *name; /* as --columns spells it; escaped, as the next two */
	char *title;
	char *heading;            /* over it and the neighbours with the same; may be empty */
	const char *long_heading; /* for where there is room; or NULL */
	enum column_kind kind;
	enum column_unit unit;
	int event;
	int divisor;      /* the second event of a ratio */
	bool marks_brief; /* may mark a function that takes under 1 µs */
	enum column_rank rank;
	bool is_asked; /* without room it goes into a further block, and is not left out */

	/* Left for the layout to fill in: see report/text/layout.h. */
	size_t block; /* from 1; 0 if it is not shown */
	size_t width, start, end;
};

struct columns {
	const struct profile *profile; /* NULL for the columns of a tree */
	struct column *items;
	size_t count;
	int wall_event;
	int clock_event; /* wall-ns; in a profile of the library's, what that counts with */
	size_t sorted;   /* the column that the rows are in the order of */
};

struct cell {
	double value; /* NAN if there is none */
	bool brief, in_noise, is_lower_bound;
};

/* What comes before its figure: one character, or none. */
const char *cell_mark(const struct cell *cell);

/* What a kind of column is called in any view, and what it shows. Any may be NULL. */
extern const struct column_words {
	const char *field; /* in a saved profile */
	const char *title, *meaning;
} column_words[COLUMN_KIND_COUNT];

/* Appends a column with copies of the raw texts. Its title is also its name. */
struct column *columns_add(struct columns *columns, const char *heading, const char *title,
			   enum column_unit unit);
/* NULL if there is none. */
struct column *columns_find(const struct columns *columns, enum column_kind kind, int event);
void columns_free(struct columns *columns);

/* Of some of a function's calls, or of all. It has no value in the columns of samples. */
struct cell column_cell(const struct columns *columns, const struct column *column,
			const struct profile_function *function, const struct tally *tally);
/* What follows the cell's mark; "-" if it has no value. */
struct figure column_figure(const struct column *column, const struct cell *cell);
