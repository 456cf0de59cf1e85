#include "report/view/outline.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/phrase.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "report/view/figure.h"
#include "report/view/frames.h"
#include "report/view/readable.h"

#define LEAST_SHARE_WITHOUT_LINES 0.01
#define MOST_MODULES 3
#define GET_LINES "build with -g, or install the debug package"

static struct key key_of(const struct profile_frame *frame)
{
	return (struct key){ hash_text(0, frame->name), hash_text(0, frame->module) };
}

/* Nothing helps for the kernel, or for the few instructions of a function that have no line. */
static char *explain_missing_lines(const struct profile_tree *tree, size_t metric, uint64_t whole)
{
	struct flat_row *rows = tree_flatten(tree, metric);
	struct notes modules = { 0 };
	struct map with_lines = { 0 };
	uint64_t missing = 0;
	char *sentence = NULL;

	for (size_t i = 0; i < tree->frame_count; i++) {
		if (frame_line(&tree->frames[i]) &&
		    !map_find(&with_lines, key_of(&tree->frames[i])))
			map_add(&with_lines, key_of(&tree->frames[i]), sizeof(struct key));
	}
	flat_rows_sort(rows, tree->frame_count);
	for (size_t i = 0; i < tree->frame_count && rows[i].self; i++) {
		const struct profile_frame *frame = &tree->frames[rows[i].frame];

		if (map_find(&with_lines, key_of(frame)) || *frame_module_name(frame) == '[')
			continue;
		missing += rows[i].self;
		if (modules.count < MOST_MODULES)
			notes_add(&modules, "%s", frame_module_name(frame));
	}
	if (missing && (double)missing >= LEAST_SHARE_WITHOUT_LINES * (double)whole) {
		char *names = phrase_list(modules.lines, modules.count, modules.count, "and");

		sentence = alloc_printf("%s is in code without lines, %s %s, and is shown by "
					"function; " GET_LINES ".",
					figure_share(missing, whole).text,
					modules.count < MOST_MODULES ? "in" : "as in", names);
		modules.count = 0;
		free(names);
	}
	notes_free(&modules);
	map_free(&with_lines);
	free(rows);
	return sentence;
}

static char *explain_missing_inlined(const struct profile_tree *tree)
{
	for (size_t i = 0; i < tree->frame_count; i++) {
		if (tree->frames[i].is_inlined)
			return NULL;
	}
	return alloc_string("No sample is known to be in an inlined function. That takes debug "
			    "information: " GET_LINES ".");
}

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
	if (waits_are_in(tree) && waits_count_in(outline->event))
		outline->states = waits_sum_states(tree, strcmp(outline->event, WALL_METRIC) == 0,
						   &outline->state_count);
	if (options->by == BY_LINE)
		outline->lack = explain_missing_lines(tree, metric, outline->whole);
	else if (options->shows_inlined && !options->filters)
		outline->lack = explain_missing_inlined(tree);
	if (tree_has_lines_or_waits(tree)) {
		tree_make_readable(tree, metric, options->view == VIEW_FLAT, &outline->readable);
		tree = &outline->readable;
	}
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
	free(outline->lack);
}
