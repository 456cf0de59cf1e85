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
