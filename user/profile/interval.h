/* What happened between two dumps of one run. */
#pragma once

#include "core/profile.h"

/*
 * Counts, sums and histograms are differences, and never negative. `open` is the later dump's: a
 * call may begin in one interval and end in another. The extremes are as exact as the histogram,
 * unless the interval set a new one. Only the warnings that are new are kept, and of the slowest
 * calls those that ended in the interval. After a reset, the interval starts at the reset. A
 * function that was added since `earlier` counts whole, and makes no difference to the others.
 *
 * `earlier` may be a zeroed profile, which gives a copy of `later`. The caller frees `interval`.
 */
void profile_interval(const struct profile *earlier, const struct profile *later,
		      struct profile *interval);
