/* What the page needs of the samples, beyond what a saved tree holds. */
#pragma once

#include "report/view/view.h"

/* A `Samples` of source.js, for the tree that is embedded. */
void html_write_samples(FILE *out, const struct profile_tree *tree,
			const struct view_options *options);
