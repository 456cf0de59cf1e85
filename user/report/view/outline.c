#include "report/view/outline.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "profile/tree.h"
#include "report/view/readable.h"

void outline_build(const struct profile *profile, const struct view_options *options,
		   struct outline *outline)
{
	const struct profile_tree *tree = view_tree(profile, options);
	size_t metric = view_metric(tree, options);

	*outline = (struct outline){ .options = *options };
	if (!tree->metric_count)
		return;
	outline->event = tree->metrics[metric];
	outline->is_exact = tree_counts_calls(tree, 0);
	outline->whole = tree_total(tree, metric);
	if (waits_are_in(tree) && waits_count_in(outline->event))
		outline->states = waits_sum_states(tree, strcmp(outline->event, WALL_METRIC) == 0,
						   &outline->state_count);
	if (tree_has_lines_or_waits(tree)) {
		tree_make_readable(tree, metric, options->view == VIEW_FLAT, &outline->readable);
		tree = &outline->readable;
	}
	if (options->view == VIEW_FLAT)
		lines_flat(tree, metric, options->by, options->width, &outline->lines);
	else
		lines_nested(tree, metric, options->by, options->view, options->width,
			     &outline->lines);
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
	/* Nested lines have their own frames, so only these would point into the filtered tree. */
	outline->event = tree->metrics[view_metric(tree, &options)];
	free(outline->states);
	outline->states = NULL;
	outline->state_count = 0;
	profile_tree_free(&focused.calls);
	free(marks);
}

void outline_free(struct outline *outline)
{
	lines_free(&outline->lines);
	profile_tree_free(&outline->readable);
	free(outline->states);
}
