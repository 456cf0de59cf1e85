/* CSV by RFC 4180, with the columns that field tables ask for. docs/format.md lists them. */
#pragma once

#include <stdio.h>

#include "core/profile_fields.h"

struct csv {
	FILE *out;
	const struct profile *profile;
	struct csv_column *columns; /* the caller frees them */
	size_t column_count;
};

/* A line is made of several structs, one for each of `tables`, which ends with NULL. */
struct csv csv_open(FILE *out, const struct profile *profile, const struct field *const *tables);
/* Leaves out the columns with this number or a higher one. */
void csv_drop_columns(struct csv *csv, int first);
/* Neither ends the line. A struct that is NULL leaves its fields empty. */
void csv_write_titles(const struct csv *csv);
void csv_write_fields(const struct csv *csv, const void *const *structs);
/* A further title, `EVENT.FIGURE`, after a comma. */
void csv_write_title(FILE *out, const char *event, const char *figure);
/* One field, without a comma. */
void csv_write_text(FILE *out, const char *raw);
