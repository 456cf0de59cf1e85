/* The waits of idle threads, which would drown a comparison as they would a report. */
#pragma once

#include "profile/pairing.h"

/*
 * Zeroes the waits for one reason in one function, if idle threads sit there in each profile that
 * has any such wait. So both lose the same, and a pool that has become stuck stays. Returns an
 * allocated sentence on what was left out, or NULL.
 */
char *idle_waits_drop(struct profile profiles[SIDE_COUNT]);
