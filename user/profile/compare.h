/* Says whether each function became cheaper or costlier; docs/gate.md gives the methods. */
#pragma once

#include "profile/comparison.h"

/* Fails if the profiles share no event to compare. The result points into them. */
int comparison_make(const struct comparison_request *request, struct comparison *comparison);
/* NULL unless there is a gate, and it could judge nothing. The caller frees it. */
char *comparison_why_undecided(const struct comparison *comparison);
void comparison_free(struct comparison *comparison);
