#include "profile/tree_flat.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "profile/tree.h"

/* A path's first callee and next sibling. Path 0 is a root, so it can stand for none. */
struct links {
	uint32_t child, sibling;
};

uint64_t *tree_path_totals(const struct profile_tree *tree, size_t metric)
{
	uint64_t *totals = alloc_zeroed(tree->path_count, sizeof(*totals));

	for (size_t i = tree->path_count; i--;) {
		totals[i] += tree->paths[i].values[metric];
		if (tree->paths[i].parent != NO_PARENT)
			totals[tree->paths[i].parent] += totals[i];
	}
	return totals;
}

static struct links *link_paths(const struct profile_tree *tree)
{
	struct links *links = alloc_zeroed(tree->path_count, sizeof(*links));

	for (uint32_t i = 1; i < tree->path_count; i++) {
		uint32_t parent = tree->paths[i].parent;
		uint32_t *first = parent == NO_PARENT ? &links[0].sibling : &links[parent].child;

		links[i].sibling = *first;
		*first = i;
	}
	return links;
}

struct flat_row *tree_flatten(const struct profile_tree *tree, size_t metric)
{
	struct flat_row *rows = alloc_zeroed(tree->frame_count, sizeof(*rows));
	uint32_t *on_stack = alloc_zeroed(tree->frame_count, sizeof(*on_stack));
	uint64_t *totals = tree_path_totals(tree, metric);
	struct links *links = link_paths(tree);

	for (uint32_t i = 0; i < tree->frame_count; i++)
		rows[i].frame = i;
	/* Depth first, without recursion: a tree can be deeper than our stack. */
	for (uint32_t at = tree->path_count ? 0 : NO_PARENT; at != NO_PARENT;) {
		const struct profile_path *path = &tree->paths[at];
		struct flat_row *row = &rows[path->frame];

		row->self += path->values[metric];
		row->calls += tree_counts_calls(tree, 0) ? path->values[0] : 0;
		row->total += on_stack[path->frame]++ ? 0 : totals[at];

		uint32_t next = links[at].child;

		for (; !next && at != NO_PARENT; at = tree->paths[at].parent) {
			on_stack[tree->paths[at].frame]--;
			next = links[at].sibling;
		}
		at = next ? next : NO_PARENT;
	}
	free(links);
	free(totals);
	free(on_stack);
	return rows;
}

/* Without an address, the name has to do. */
static uint32_t add_place(struct tree_builder *places, const char *name, const char *module,
			  uint64_t vaddr)
{
	return tree_add_frame(places, vaddr ? NULL : name, module, vaddr);
}

uint32_t *tree_match_functions(const struct profile_tree *tree, const struct profile *profile)
{
	uint32_t *frames = alloc_zeroed(profile->function_count, sizeof(*frames));
	uint32_t *frame_at = alloc_zeroed(tree->frame_count, sizeof(*frame_at));
	struct profile_tree places;
	struct tree_builder builder;

	tree_builder_open(&builder, &places, NULL, 0);
	for (uint32_t i = 0; i < tree->frame_count; i++) {
		const struct profile_frame *frame = &tree->frames[i];

		frame_at[add_place(&builder, frame->name, frame->module, frame->vaddr)] = i;
	}

	size_t known = places.frame_count;

	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];
		uint32_t place =
			add_place(&builder, function->name, function->module, function->vaddr);

		frames[i] = place < known ? frame_at[place] : NO_FRAME;
	}
	tree_builder_close(&builder);
	profile_tree_free(&places);
	free(frame_at);
	return frames;
}

struct flat_row *tree_samples_of_functions(const struct profile *profile)
{
	const struct profile_tree *tree = &profile->sampling.tree;

	if (!tree->metric_count)
		return NULL;

	struct flat_row *samples = alloc_zeroed(profile->function_count, sizeof(*samples));
	struct flat_row *rows = tree_flatten(tree, 0);
	uint32_t *frames = tree_match_functions(tree, profile);

	for (size_t i = 0; i < profile->function_count; i++) {
		if (frames[i] != NO_FRAME)
			samples[i] = rows[frames[i]];
	}
	free(frames);
	free(rows);
	return samples;
}

static int compare_rows(const void *left_row, const void *right_row)
{
	const struct flat_row *left = left_row, *right = right_row;

	if (left->self != right->self)
		return left->self > right->self ? -1 : 1;
	if (left->total != right->total)
		return left->total > right->total ? -1 : 1;
	return (left->frame > right->frame) - (left->frame < right->frame);
}

void flat_rows_sort(struct flat_row *rows, size_t count)
{
	qsort(rows, count, sizeof(*rows), compare_rows);
}
