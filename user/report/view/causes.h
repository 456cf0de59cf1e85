/*
 * Why a function may have had no calls, as far as the profile has evidence, and what to do. Each
 * gives allocated sentences, with a space before each.
 */
#pragma once

#include "core/profile.h"

/* NULL if nothing is known of it alone. `is_sampled` if it is on a sampled stack. */
char *cause_of_function(const struct profile *profile, const struct profile_function *function,
			bool is_sampled);
/* What would explain any function, or else the usual causes. Regions and spans are not inlined. */
char *causes_of_run(const struct profile *profile, bool may_be_inlined);
