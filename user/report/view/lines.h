/* Which lines a view of a call tree has: those that matter, in the order of their showing. */
#pragma once

#include "report/view/view.h"

/* What the figures and modules leave of a width for a group's name, in a tree with that metric. */
static inline size_t lines_group_width(size_t metric, size_t width)
{
	const size_t taken = metric ? 60 : 46, least = 24;

	return width > taken + least ? width - taken : least;
}

struct line {
	const struct profile_frame *frame;
	size_t depth;
	uint64_t self, total, calls;
	bool is_pruned; /* some of the lines that belong under it are left out */
};

struct lines {
	struct line *items;
	size_t count;
	bool is_pruned;
	uint64_t whole;        /* the metric's total, in a flat view */
	size_t omitted_groups; /* in a flat view, with what they hold */
	uint64_t omitted_value;
	struct profile_tree grouped, joined; /* hold the frames */
};

/* Functions by their own cost. With a grouping, they come under a line for their group. */
void lines_flat(const struct profile_tree *tree, size_t metric, enum grouping by, size_t width,
		struct lines *lines);
/*
 * Top-down or bottom-up. In the latter, a line's figures are the part of its root's own that came
 * through these callers, and `self` equals `total`.
 */
void lines_nested(const struct profile_tree *tree, size_t metric, enum grouping by,
		  enum view_kind view, size_t width, struct lines *lines);
void lines_free(struct lines *lines);
