/* Says whether each function became cheaper or costlier; docs/gate.md gives the methods. */
#pragma once

#include "profile/comparison.h"

/* Fails if the profiles share no event to compare. The result points into them. */
int comparison_make(const struct comparison_request *request, struct comparison *comparison);
/* Says why a gate is undecided, and returns a negative errno. */
int comparison_refuse_gate(const struct comparison *comparison);
void comparison_free(struct comparison *comparison);
