/* The call trees of saved runs that are only to be compared. */
#pragma once

#include "core/profile.h"

/*
 * Moves both trees of `more` to the ends of those of `whole`, unmerged, and so in time that does
 * not grow with the runs before. A single run's tasks get one pid of their own, which tells it from
 * the others. If the runs differ in a tree's metrics, `whole` is left without that tree.
 */
void run_trees_append(struct profile *whole, struct profile *more);
