/* One call tree from another, in time that grows with its size. Free it with profile_tree_free().
 */
#pragma once

#include "core/profile.h"

enum frame_mark {
	MARK_CHARGE = 1 << 0,
	MARK_HIDE = 1 << 1,
	MARK_FOCUS = 1 << 2,
};

/*
 * `marks` has a set of marks for each frame. First, a path's values are dropped if any of its
 * frames is hidden, or if `focuses` and none is in focus. Callers stay, so the roots are the same.
 *
 * Then charged frames leave each path, and their callees move up. Their values go to the nearest
 * caller that is not charged, or without one, to the path's outermost frame. Only their number of
 * calls goes nowhere, since those were no calls of the caller.
 */
void tree_filter(const struct profile_tree *tree, const uint8_t *marks, bool focuses,
		 struct profile_tree *filtered);
/* Whether a path stays whose frames have these marks between them. */
bool tree_filter_keeps(uint8_t marks, bool focuses);

enum grouping {
	BY_FUNCTION,
	BY_THREAD,  /* a frame for the thread goes on top of each path */
	BY_PROCESS, /* likewise */
	BY_MODULE,  /* each run of frames in one module becomes one, with the calls that entered it
		     */
	BY_COMM,    /* like BY_PROCESS, with one frame for all processes of one name */
	BY_CMDLINE, /* or of one command line */
	BY_LINE,    /* no change: tree_lines.h has made a frame for each line */
	GROUPING_COUNT,
};

static inline bool grouping_is_by_task(enum grouping by)
{
	return by == BY_THREAD || by == BY_PROCESS || by == BY_COMM || by == BY_CMDLINE;
}

void tree_group(const struct profile_tree *tree, enum grouping by, struct profile_tree *grouped);
/* Joins the paths that differ only in their task, but for the threads or processes kept `apart`. */
void tree_join_tasks(const struct profile_tree *tree, enum grouping apart,
		     struct profile_tree *joined);

/* The file's name, or `[unknown]`. */
const char *frame_module_name(const struct profile_frame *frame);
