/* Writes a profile in the saved format, which docs/format.md describes. */
#pragma once

#include <stdio.h>

#include "core/profile.h"

/* One document, on one line. */
void profile_write_json(FILE *out, const struct profile *profile);
/* A value of --show, as a number or a string. */
void profile_write_value(FILE *out, const struct profile_value *value);
