/* Reads a saved profile back. */
#pragma once

#include "core/profile.h"

/* Reads the last whole document of the file; "-" is standard input. */
int profile_read(const char *path, struct profile *profile);
