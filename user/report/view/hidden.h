/* The functions that a report has no row for: their names, the likely cause, and what to do. */
#pragma once

#include "report/view/caveats.h"

/* With `repeats`, it only says so if the interval had no call at all. */
void hidden_explain(const struct profile *profile, bool repeats, struct caveats *caveats);
