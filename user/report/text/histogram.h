/* The distribution of one event over a function's calls, as bars. */
#pragma once

#include "core/profile.h"
#include "report/text/printer.h"

/* Titles and at most 20 bars, or a line that says why there are none. `stats` may be NULL. */
void histogram_write(const struct printer *printer, const struct stats *stats, const char *event);
