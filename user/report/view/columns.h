/* The table's columns: which ones the measured events allow, and what each shows of a tally. */
#pragma once

#include "core/profile.h"
#include "report/view/figure.h"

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

struct column {
	char *title; /* escaped, as the next */
	char *group; /* the title over it and its neighbours; empty for none */
	/* A group stays side by side, and a block starts under those before it. */
	bool starts_group, starts_block;
	enum column_kind kind;
	enum column_unit unit;
	int event;
	int divisor;      /* the second event of a ratio */
	bool marks_brief; /* marks a function that takes under 1 µs */
	size_t width;     /* left for the layout to fill in */
};

struct columns {
	struct column *items;
	size_t count;
	int lead_event; /* the first column's: cycles, else tsc, else wall-ns, else wall-tsc */
	int wall_event;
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

void columns_choose(const struct profile *profile, struct columns *columns);
/* Appends a column with copies of the raw titles. */
struct column *columns_add(struct columns *columns, const char *group, const char *title,
			   enum column_unit unit);
void columns_free(struct columns *columns);

/* It has no value in a column that belongs to a function. */
struct cell column_cell(const struct columns *columns, const struct column *column,
			const struct tally *tally);
/* "-" for NAN. */
struct figure column_figure(const struct column *column, double value);
