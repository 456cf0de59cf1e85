/* The verdicts on the functions of two sampled profiles. */
#pragma once

#include "profile/comparison.h"

/* Fills in the pairs, the changes in their order, `judged_count`, and warnings of its own. */
void compare_samples(struct comparison *comparison);
