/* The notes on exact calls: those that the figures miss, and what the options on values did. */
#pragma once

#include "report/view/caveats.h"

/* With `repeats`, it leaves out what an earlier interval has said. */
void call_notes_add(const struct profile *profile, bool repeats, struct caveats *caveats);
