/* What a reader must know about a run to trust its figures, as sentences for any format. */
#pragma once

#include "core/profile.h"

/* Which part of which runs the figures cover, and what the samples miss. */
void caveats_of_run(const struct profile *profile, struct notes *sentences);
/* For figures from the exact call paths: the calls that those miss. */
void caveats_of_paths(const struct profile *profile, struct notes *sentences);
/* Allocated; NULL if the slowdown is unknown. */
char *caveats_slowdown(const struct profile *profile);
