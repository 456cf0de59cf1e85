/* The screen's key for saving. */
#pragma once

#include "report/output.h"

/* A name with the time of day in it. The caller frees it. */
char *save_default_path(void);
/*
 * Writes a new file, in the format that its extension names: a table for .txt, else JSON. It gives
 * -EEXIST rather than write over one. The caller words the error.
 */
int save_profile(const char *path, const struct profile *profile,
		 const struct output_options *options);
