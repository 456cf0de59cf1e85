/* The distribution of one event over a function's calls, as bars. */
#pragma once

#include "core/profile.h"
#include "report/view/page.h"

/* A line of titles and at most 20 bars, or a line that says why there are none. `stats` may be
 * NULL. */
void histogram_write(const struct page *page, const struct stats *stats, const char *event);
