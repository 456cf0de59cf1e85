/* The table's columns: which ones the measured events allow, and what each shows of a row. */
#pragma once

#include "core/stats.h"
#include "report/view/figure.h"
#include "report/view/rows.h"

#define FLAG_BRIEF '!' /* follows the figure */
#define FLAG_NOISE '~' /* comes before it */

enum column_kind {
	COLUMN_CALLS,
	COLUMN_TOTAL,
	COLUMN_SELF,
	COLUMN_MEAN,
	COLUMN_STDDEV,
	COLUMN_MIN,
	COLUMN_MAX,
	COLUMN_PERCENTILE,
	COLUMN_RATIO,
	COLUMN_OBSERVED, /* these three belong to a function, and not to a tally */
	COLUMN_OWN_SAMPLES,
	COLUMN_ALL_SAMPLES,
};

enum column_unit {
	UNIT_COUNT,
	UNIT_DURATION,
	UNIT_MICROSECONDS,
	UNIT_PERCENT,
};

struct column {
	const char *title;
	enum column_kind kind;
	enum column_unit unit;
	int event;
	int divisor; /* the second event of a ratio */
	enum percentile percentile;
	bool flags_brief; /* marks a function that takes under 1 µs */
	size_t width;     /* left for the layout to fill in */
};

/* Columns that stay side by side. */
struct column_group {
	char *title; /* escaped; NULL for none */
	bool starts_block;
	struct column *columns;
	size_t count;
};

struct columns {
	struct column_group *groups;
	size_t count;
	int lead_event; /* the first column's: cycles, else tsc, else wall-ns, else wall-tsc */
	int wall_event;
};

struct cell {
	struct figure figure; /* "-" where there is none */
	double value;         /* to sort by */
	bool has_value;
	bool brief, in_noise;
};

void columns_choose(const struct profile *profile, struct columns *columns);
void columns_free(struct columns *columns);
struct cell column_cell(const struct columns *columns, const struct column *column,
			const struct tally *tally);
/* The same, but it also knows the columns that belong to a function. */
struct cell column_row_cell(const struct columns *columns, const struct column *column,
			    const struct rows *rows, const struct row *row);
