/*
 * Writes names as pieces: text of their own, and slices of earlier names. Those of C++ and Rust
 * repeat long types, and would else be most of a profile with lines.
 */
#pragma once

#include <stddef.h>
#include <stdio.h>

/* No longer name has a slice in it, so that reading cannot double a name again and again. */
#define MAX_SLICED_NAME_BYTES 65536

/* A JSON array of the names from `first` on. The reader knows those before, which may be NULL. */
void profile_write_names(FILE *out, const char *const *names, size_t first, size_t count);
