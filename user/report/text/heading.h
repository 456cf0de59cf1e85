/* The first line of a report: what ran, and for how long. */
#pragma once

#include "core/profile.h"
#include "report/view/page.h"

/* `continues` tells that intervals came before. */
void heading_write(const struct page *page, const struct profile *profile, bool continues);
