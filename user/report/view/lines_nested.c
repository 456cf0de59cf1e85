/*
 * Grows the view from its roots, always by the line that matters most. A whole bottom-up tree can
 * be as large as the square of the profile, so only the lines that are shown get their children.
 */
#include "report/view/lines.h"

#include <math.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "report/view/groups.h"

#define LEAST_LINES 50
#define MOST_LINES 200
#define LEAST_SHARE 0.005
/*
 * A line weighs less with each level, so that one deep recursion does not take all the lines.
 * Distant callers say little, and are much the same for every function.
 */
#define CALLEE_WEIGHT 0.96
#define CALLER_WEIGHT 0.75

#define NONE UINT32_MAX
#define TOP 0 /* the node above the roots */

struct node {
	struct line line;
	uint32_t parent;
	uint32_t path; /* top-down */
	double weight;
	bool is_shown;
};

/* Bottom-up: how far one path's own values have been followed towards its root. */
struct walk {
	uint32_t node, at;
	uint32_t root;
};

struct growth {
	const struct profile_tree *tree;
	size_t metric;
	bool has_task_roots;
	struct node *nodes;
	size_t count;
	uint64_t *totals;      /* top-down: for each path */
	uint64_t *total_calls; /* likewise */
	struct walk *walks;    /* bottom-up: for each path */
	uint32_t *latest;      /* bottom-up: the last node made for each frame, or TOP */
};

static uint64_t calls_of(const struct profile_tree *tree, size_t path)
{
	return tree_counts_calls(tree, 0) ? tree->paths[path].values[0] : 0;
}

static struct node *add_node(struct growth *growth, uint32_t parent, uint32_t frame)
{
	struct node *node = ARRAY_APPEND(growth->nodes, growth->count);

	node->parent = parent;
	node->line.frame = &growth->tree->frames[frame];
	node->line.depth = parent == TOP ? 0 : growth->nodes[parent].line.depth + 1;
	return node;
}

static void add_callees(struct growth *growth, uint32_t parent)
{
	const struct profile_tree *tree = growth->tree;
	uint32_t parent_path = growth->nodes[parent].path;

	for (uint32_t i = parent == TOP ? 0 : parent_path; i < tree->path_count; i++) {
		if (tree->paths[i].parent != parent_path ||
		    !(growth->totals[i] || growth->total_calls[i]))
			continue;

		struct node *node = add_node(growth, parent, tree->paths[i].frame);

		node->path = i;
		node->line.self = tree->paths[i].values[growth->metric];
		node->line.total = growth->totals[i];
		node->line.calls = calls_of(tree, i);
	}
}

/* The part of the path that comes next in the view: its task, if any, then from its end upwards. */
static uint32_t step_up(const struct growth *growth, uint32_t path)
{
	struct walk *walk = &growth->walks[path];

	if (growth->has_task_roots && walk->node == TOP)
		return walk->root;
	walk->at = walk->at == NONE ? path : growth->tree->paths[walk->at].parent;
	return growth->has_task_roots && walk->at == walk->root ? NO_PARENT : walk->at;
}

static void add_callers(struct growth *growth, uint32_t parent)
{
	const struct profile_tree *tree = growth->tree;
	size_t first_child = growth->count;

	for (uint32_t i = 0; i < tree->path_count; i++) {
		uint32_t next = growth->walks[i].node == parent ? step_up(growth, i) : NO_PARENT;

		if (next == NO_PARENT)
			continue;

		uint32_t frame = tree->paths[next].frame;

		if (growth->latest[frame] < first_child) {
			growth->latest[frame] = (uint32_t)growth->count;
			add_node(growth, parent, frame);
		}
		growth->walks[i].node = growth->latest[frame];

		struct line *line = &growth->nodes[growth->latest[frame]].line;

		line->self = line->total += tree->paths[i].values[growth->metric];
		line->calls += growth->has_task_roots && parent == TOP ? 0 : calls_of(tree, i);
	}
}

static void start_walks(struct growth *growth)
{
	const struct profile_tree *tree = growth->tree;

	growth->latest = alloc_zeroed(tree->frame_count, sizeof(*growth->latest));
	growth->walks = alloc_zeroed(tree->path_count, sizeof(*growth->walks));
	for (uint32_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];

		growth->walks[i] = (struct walk){
			.node = path->values[growth->metric] || calls_of(tree, i) ? TOP : NONE,
			.at = NONE,
			.root = path->parent == NO_PARENT ? i : growth->walks[path->parent].root,
		};
	}
}

static void show(struct growth *growth, uint32_t index)
{
	double level_weight = growth->walks ? CALLER_WEIGHT : CALLEE_WEIGHT;
	size_t first_child = growth->count;

	growth->nodes[index].is_shown = true;
	if (growth->walks)
		add_callers(growth, index);
	else
		add_callees(growth, index);
	for (size_t i = first_child; i < growth->count; i++) {
		struct node *node = &growth->nodes[i];

		node->weight =
			(double)node->line.total * pow(level_weight, (double)node->line.depth);
	}
}

/* TOP if none is left that has at least that total. */
static uint32_t find_heaviest(const struct growth *growth, double least_total)
{
	uint32_t best = TOP;

	for (uint32_t i = 1; i < growth->count; i++) {
		const struct node *node = &growth->nodes[i];

		if (!node->is_shown && (double)node->line.total >= least_total &&
		    (best == TOP || node->weight > growth->nodes[best].weight))
			best = i;
	}
	return best;
}

/* Depth first. `order` has each node after its parent and greater siblings. */
static void list_shown(const struct growth *growth, const uint32_t *order, size_t count,
		       struct lines *lines)
{
	uint32_t stack[MOST_LINES];
	size_t height = 0;

	for (uint32_t parent = TOP;;) {
		for (size_t i = count; i--;) {
			if (growth->nodes[order[i]].parent == parent)
				stack[height++] = order[i];
		}
		if (!height)
			return;
		parent = stack[--height];
		*ARRAY_APPEND(lines->items, lines->count) = growth->nodes[parent].line;
	}
}

static void grow(struct growth *growth, struct lines *lines)
{
	double least_total = LEAST_SHARE * (double)tree_total(growth->tree, growth->metric);
	uint32_t order[MOST_LINES];
	size_t count = 0;

	ARRAY_APPEND(growth->nodes, growth->count)->path = NO_PARENT;
	show(growth, TOP);
	while (count < (growth->walks ? MOST_LINES / 2 : MOST_LINES)) {
		uint32_t next = find_heaviest(growth, count < LEAST_LINES ? 0 : least_total);

		if (next == TOP)
			break;
		order[count++] = next;
		show(growth, next);
	}
	for (size_t i = 1; i < growth->count; i++) {
		if (!growth->nodes[i].is_shown)
			lines->is_pruned = growth->nodes[growth->nodes[i].parent].line.is_pruned =
				true;
	}
	list_shown(growth, order, count, lines);
}

void lines_nested(const struct profile_tree *tree, size_t metric, enum grouping by,
		  enum view_kind view, size_t width, struct lines *lines)
{
	struct growth growth = {
		.tree = &lines->joined,
		.metric = metric,
		.has_task_roots = grouping_is_by_task(by),
	};

	*lines = (struct lines){ 0 };
	if (by != BY_FUNCTION)
		groups_make(tree, by, lines_group_width(metric, width), &lines->grouped);
	tree_join_tasks(by == BY_FUNCTION ? tree : &lines->grouped, BY_FUNCTION, &lines->joined);
	if (view == VIEW_BOTTOM_UP) {
		start_walks(&growth);
	} else {
		growth.totals = tree_path_totals(growth.tree, metric);
		growth.total_calls = tree_path_totals(growth.tree, 0);
	}
	grow(&growth, lines);
	free(growth.nodes);
	free(growth.totals);
	free(growth.total_calls);
	free(growth.walks);
	free(growth.latest);
}
