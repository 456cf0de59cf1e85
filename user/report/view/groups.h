/* The grouping of a call tree, for people to read. */
#pragma once

#include "profile/tree_transform.h"

/*
 * As tree_group(). A frame that stands for several processes has their number in the place of its
 * module, and a command line keeps, within `columns`, the words that tell it from the others.
 */
void groups_make(const struct profile_tree *tree, enum grouping by, size_t columns,
		 struct profile_tree *grouped);
