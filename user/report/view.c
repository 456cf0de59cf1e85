#include "report/view.h"

#include "profile/tree.h"

const struct profile_tree *view_tree(const struct profile *profile,
				     const struct view_options *options)
{
	return options->shows_samples ? &profile->sampling.tree : &profile->calls;
}

size_t view_metric(const struct profile_tree *tree, const struct view_options *options)
{
	int metric = options->event ? tree_find_metric(tree, options->event) : -1;

	if (metric < 0 && tree->metric_count && tree_counts_calls(tree, 0))
		metric = tree_find_metric(tree, "wall-ns");
	return metric < 0 ? 0 : (size_t)metric;
}
