/* The table format: a heading, a table of functions or an outline, sections, and footnotes. */
#pragma once

#include "report/view/view.h"

void table_write(FILE *out, const struct profile *profile, const struct view_options *options);
