/*
 * Why a function may have had no calls, as far as the profile has evidence, and what to do. Each
 * gives allocated sentences, with a space before each, and adds to `told` how the
 * profile's warnings start that say the same.
 */
#pragma once

#include "core/profile.h"

/* NULL if nothing is known of it alone. `is_sampled` if it is on a sampled stack. */
char *cause_of_function(const struct profile *profile, const struct profile_function *function,
			bool is_sampled, struct notes *told);
/* The usual causes, and what else would explain any function. Regions and spans are not inlined. */
char *causes_of_run(const struct profile *profile, bool may_be_inlined, struct notes *told);
