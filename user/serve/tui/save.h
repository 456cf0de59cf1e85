/* The screen's key for saving. */
#pragma once

#include "report/request.h"

/*
 * Writes a new file, in the format that its extension names: a table for .txt, else JSON. An empty
 * path gives a name with the time of day in it. Returns what to tell the user, allocated.
 */
char *save_profile(const char *path, const struct profile *profile,
		   const struct output_options *options);
