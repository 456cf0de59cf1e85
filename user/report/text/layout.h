/*
 * Which of a table's columns a width has room for, and where each stands. They get room by their
 * rank, against what the labels need. Those that were asked for go on in further blocks.
 */
#pragma once

#include "report/view/rows.h"

/* The last heading may reach this far beyond its columns, over the labels' title. */
#define LAYOUT_OVERHANG 10

struct layout {
	size_t width;
	struct label_widths labels;
	/* The table is one of a series, whose columns should not come and go with its figures. */
	bool is_steady;
	const struct column *pinned; /* is in the first block whatever its rank; or NULL */

	/* The result, with the columns' own. */
	size_t block_count;
};

void layout_columns(struct layout *layout, struct rows *rows);

/* The block's next column after that one, or its first after NULL; NULL at its end. */
struct column *layout_next(const struct columns *columns, size_t block, const struct column *after);
/* The last column under the same heading as `first`. */
const struct column *layout_group_end(const struct columns *columns, const struct column *first);
/* The one column of the block that has the mark for brief calls; or NULL. */
const struct column *layout_brief_column(const struct columns *columns, size_t block);
size_t layout_label_start(const struct columns *columns, size_t block);
/* Whether it is in no block for lack of room. */
bool layout_left_out(const struct column *column);
