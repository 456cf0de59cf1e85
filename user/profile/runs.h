/* Several runs of one program in one profile. */
#pragma once

#include "core/profile.h"

/*
 * Adds a run's final profile to `whole`, which starts zeroed, and keeps each function's figures of
 * that run in its `runs`. An event counts as measured only if every run measured it. The exit
 * status is the first that was not 0. All runs have the same list of events. Frees `run`, and
 * zeroes it.
 */
void profile_add_run(struct profile *whole, struct profile *run);

/*
 * For saved profiles that are only to be compared: moves the rows of `more`, unmerged, to the end
 * of `whole`, which starts zeroed, as further runs. Returns NULL, or in what way the two are not
 * alike. The caller frees `more`.
 */
const char *profile_append_runs(struct profile *whole, struct profile *more);
