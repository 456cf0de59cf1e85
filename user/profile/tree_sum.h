/* Sums and differences of the call trees of one build. */
#pragma once

#include "core/profile.h"

/* Keeps the metrics that both have. */
void tree_merge(struct profile_tree *whole, const struct profile_tree *part);
/* No value is negative, and the paths on which nothing happened are left out. */
void tree_subtract(const struct profile_tree *earlier, const struct profile_tree *later,
		   struct profile_tree *interval);
