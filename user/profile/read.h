/* Reads a saved profile back. */
#pragma once

#include <stdio.h>

#include "core/profile.h"

/* Reads the last whole document of the file; "-" is standard input. */
int profile_read(const char *path, struct profile *profile);
/* The same from an open stream, which messages call `name`. On failure `profile` is zeroed. */
int profile_read_stream(FILE *in, const char *name, struct profile *profile);

/*
 * Likewise for a comparison, to which each final document of the file is a run, or several: see
 * profile_append_runs(). A file without a final one gives its last dump.
 */
int profile_read_runs(const char *path, struct profile *profile);
int profile_read_runs_stream(FILE *in, const char *name, struct profile *profile);
