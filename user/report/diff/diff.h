/* The reports of a comparison. Each format has a file of its own, and a row in diff.c. */
#pragma once

#include "profile/compare.h"
#include "report/output.h"

/* Chooses the format, and writes the report. Warnings that nobody would see there are logged. */
int diff_report(const struct output_options *options, const struct comparison *comparison);

void diff_table_write(FILE *out, const struct comparison *comparison);
void diff_markdown_write(FILE *out, const struct comparison *comparison);
void diff_json_write(FILE *out, const struct comparison *comparison);
