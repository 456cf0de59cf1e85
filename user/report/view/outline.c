#include "report/view/outline.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "profile/tree.h"

void outline_build(const struct profile *profile, const struct view_options *options,
		   struct outline *outline)
{
	const struct profile_tree *tree = view_tree(profile, options);
	const struct profile_tree *all =
		options->filters ? view_tree(options->unfiltered, options) : tree;
	size_t metric = view_metric(tree, options);

	*outline = (struct outline){ .options = *options };
	if (!tree->metric_count)
		return;
	outline->event = tree->metrics[metric];
	outline->is_exact = tree_counts_calls(tree, 0);
	outline->whole = tree_total(tree, metric);
	outline->unfiltered_whole = tree_total(all, metric);
	outline->has_unfiltered_paths = all->path_count;
	if (options->view == VIEW_FLAT)
		lines_flat(tree, metric, options->by, &outline->lines);
	else
		lines_nested(tree, metric, options->by, options->view, &outline->lines);
}

void outline_build_through(const struct profile_tree *tree, size_t frame, const char *event,
			   struct outline *outline)
{
	const struct view_options options = { .view = VIEW_TOP_DOWN, .event = event };
	uint8_t *marks = alloc_zeroed(tree->frame_count, sizeof(*marks));
	struct profile focused = { 0 };

	marks[frame] = MARK_FOCUS;
	tree_filter(tree, marks, true, &focused.calls);
	outline_build(&focused, &options, outline);
	/* Nested lines have their own frames, so only this would point into the filtered tree. */
	outline->event = tree->metrics[view_metric(tree, &options)];
	profile_tree_free(&focused.calls);
	free(marks);
}
