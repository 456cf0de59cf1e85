/* The notes on samples and call trees: what a view leaves out of them, and why one is empty. */
#pragma once

#include "report/view/caveats.h"
#include "report/view/view.h"

void tree_notes_add(const struct profile *profile, const struct view_options *options,
		    struct caveats *caveats);
