/* The views of a profile. Each has a file of its own, and a row in format.c. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "core/profile.h"

/* No line of the table is wider. */
#define TABLE_WIDTH 100

struct view_options {
	bool per_thread;
	bool colour;
	bool continues; /* an earlier dump is already in the same output */
};

void table_write(FILE *out, const struct profile *profile, const struct view_options *options);
void csv_write(FILE *out, const struct profile *profile, const struct view_options *options);
