/* A call tree with the frames that people are to read. Free it with profile_tree_free(). */
#pragma once

#include "core/profile.h"

/*
 * Each line's file keeps as much of its path as tells it from the others.
 *
 * A list shows no callers, so `for_list` names each wait after the program's function that waits,
 * as in `take_order [lock]`, and makes one frame of a line that is in several functions.
 */
void tree_make_readable(const struct profile_tree *tree, size_t metric, bool for_list,
			struct profile_tree *readable);
/* The name that a frame of such a list had before. Allocated. */
char *readable_function_name(const struct profile_frame *frame);
/* Whether tree_make_readable() would change anything. */
bool tree_has_lines_or_waits(const struct profile_tree *tree);
