/* Both builds' call paths in one tree, with a verdict for each: a differential flame graph's data.
 */
#pragma once

#include "profile/comparison.h"

struct path_change {
	uint32_t parent; /* an earlier path, or NO_PARENT */
	uint32_t change; /* its function, among the comparison's changes */
	/* What was spent here and not on a longer path: a share, or of one run or one second. */
	double figures[SIDE_COUNT];
	enum verdict verdict; /* on the path with its callees */
};

/* None unless both profiles have call paths with the compared event. The caller frees them. */
struct path_change *compare_paths(const struct comparison *comparison, size_t *count);
