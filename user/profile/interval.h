/* What happened between two dumps of one run. */
#pragma once

#include "core/profile.h"

/* `earlier` may be a zeroed profile. The caller frees `interval`. */
void profile_interval(const struct profile *earlier, const struct profile *later,
		      struct profile *interval);
