/* A call tree as text: flat, top-down or bottom-up, cut to the lines that matter. */
#pragma once

#include "report/view/page.h"
#include "report/view/view.h"

/* Shows view_tree() as the options' view, grouping and event say, under a line of titles. */
void outline_write(const struct page *page, const struct profile *profile,
		   const struct view_options *options);
