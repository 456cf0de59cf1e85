/* The functions that a table has no row for. */
#pragma once

#include "core/profile.h"

/* How many there are, but for those that the list of what --hot left out explains. */
size_t hidden_count(const struct profile *profile, bool throttled);
/* Why: never called, or throttled and never seen. Allocated, or NULL for none. */
char *hidden_explain_uncalled(const struct profile *profile);
char *hidden_explain_unseen(const struct profile *profile);
