/* The reports of a comparison. Each format has a file of its own, and a row in report/format.c. */
#pragma once

#include <stdio.h>

#include "profile/compare.h"

/* Only this one heeds the width. */
void diff_table_write(FILE *out, const struct comparison *comparison, size_t width);
void diff_markdown_write(FILE *out, const struct comparison *comparison, size_t width);
/* A differential flame graph with the table, as one web page. Its sources are page.*. */
void diff_html_write(FILE *out, const struct comparison *comparison, size_t width);
void diff_json_write(FILE *out, const struct comparison *comparison, size_t width);
