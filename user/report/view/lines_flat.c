#include "report/view/lines.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "report/view/groups.h"

#define MOST_FUNCTIONS 45
#define MOST_GROUPS 30
#define LEAST_IN_GROUP 6
#define LEAST_IN_COMMAND 2
#define LEAST_SHARE 0.01

static bool is_empty(const struct flat_row *row)
{
	return !row->total && !row->calls;
}

/* A single stack through the kernel or the dynamic loader would else bring a dozen rows. */
static bool matters(const struct flat_row *row, uint64_t whole)
{
	return row->self || row->calls || (double)row->total >= LEAST_SHARE * (double)whole;
}

static void add_line(struct lines *lines, const struct profile_tree *tree,
		     const struct flat_row *row, size_t depth)
{
	*ARRAY_APPEND(lines->items, lines->count) = (struct line){
		.frame = &tree->frames[row->frame],
		.depth = depth,
		.self = row->self,
		.total = row->total,
		.calls = row->calls,
	};
}

static int compare_totals(const void *left_row, const void *right_row)
{
	const struct flat_row *left = left_row, *right = right_row;

	if (left->total != right->total)
		return left->total > right->total ? -1 : 1;
	return (left->frame > right->frame) - (left->frame < right->frame);
}

/* A third of the lines go to the callers with the greatest totals, which may have no own cost. */
static void add_functions(struct lines *lines, const struct profile_tree *tree,
			  struct flat_row *rows, size_t row_count, size_t most, size_t depth)
{
	size_t count = 0, by_self = most - most / 3;
	bool is_pruned = false;

	for (size_t i = 0; i < row_count; i++) {
		if (is_empty(&rows[i]))
			continue;
		if (matters(&rows[i], lines->whole))
			rows[count++] = rows[i];
		else
			is_pruned = true;
	}
	flat_rows_sort(rows, count);
	if (count > most) {
		qsort(rows + by_self, count - by_self, sizeof(*rows), compare_totals);
		count = most;
		flat_rows_sort(rows, count);
		is_pruned = true;
	}
	lines->is_pruned |= is_pruned;
	if (depth)
		lines->items[lines->count - 1].is_pruned = is_pruned;
	for (size_t i = 0; i < count; i++)
		add_line(lines, tree, &rows[i], depth);
}

static bool same_module(const struct profile_frame *left, const struct profile_frame *right)
{
	return left->module && right->module ? strcmp(left->module, right->module) == 0
					     : left->module == right->module;
}

static struct flat_row *rows_of_module(const struct profile_tree *tree, size_t metric,
				       const struct profile_frame *module)
{
	struct flat_row *rows = tree_flatten(tree, metric);

	for (size_t i = 0; i < tree->frame_count; i++) {
		if (!same_module(&tree->frames[i], module))
			rows[i] = (struct flat_row){ 0 };
	}
	return rows;
}

static struct flat_row *rows_under_root(const struct profile_tree *tree, size_t metric,
					uint32_t root_frame)
{
	struct profile_tree part = *tree;
	uint32_t *numbers = alloc_zeroed(tree->path_count, sizeof(*numbers)); /* in it, from 1 */

	part.paths = NULL;
	part.path_count = 0;
	for (size_t i = 0; i < tree->path_count; i++) {
		struct profile_path path = tree->paths[i];

		if (path.parent == NO_PARENT ? path.frame != root_frame : !numbers[path.parent])
			continue;
		if (path.parent != NO_PARENT)
			path.parent = numbers[path.parent] - 1;
		*ARRAY_APPEND(part.paths, part.path_count) = path;
		numbers[i] = (uint32_t)part.path_count;
	}

	struct flat_row *rows = tree_flatten(&part, metric);

	rows[root_frame] = (struct flat_row){ 0 };
	free(part.paths);
	free(numbers);
	return rows;
}

/* A thread's or a process's own cost is all that is under it. */
static struct flat_row *list_groups(const struct profile_tree *grouped, size_t metric,
				    enum grouping by, size_t *count)
{
	struct flat_row *rows = tree_flatten(grouped, metric);
	bool *is_root = alloc_zeroed(grouped->frame_count, sizeof(*is_root));

	for (size_t i = 0; i < grouped->path_count; i++)
		is_root[grouped->paths[i].frame] |= grouped->paths[i].parent == NO_PARENT;
	*count = 0;
	for (size_t i = 0; i < grouped->frame_count; i++) {
		if (by != BY_MODULE)
			rows[i].self = rows[i].total;
		if (by == BY_MODULE ? !is_empty(&rows[i]) : is_root[i])
			rows[(*count)++] = rows[i];
	}
	free(is_root);
	flat_rows_sort(rows, *count);
	return rows;
}

static void add_groups(struct lines *lines, const struct profile_tree *tree, size_t metric,
		       enum grouping by)
{
	const struct profile_tree *grouped = &lines->grouped;
	const struct profile_tree *source = by == BY_MODULE ? tree : grouped;
	size_t count;
	struct flat_row *groups = list_groups(grouped, metric, by, &count);
	size_t least = by == BY_COMM || by == BY_CMDLINE ? LEAST_IN_COMMAND : LEAST_IN_GROUP;

	lines->is_pruned = count > MOST_GROUPS;
	for (size_t i = MOST_GROUPS; i < count; i++) {
		lines->omitted_groups++;
		lines->omitted_value += groups[i].self;
	}
	for (size_t i = 0; i < MIN(count, MOST_GROUPS); i++) {
		struct flat_row *rows =
			by == BY_MODULE
				? rows_of_module(tree, metric, &grouped->frames[groups[i].frame])
				: rows_under_root(grouped, metric, groups[i].frame);

		add_line(lines, grouped, &groups[i], 0);
		add_functions(lines, source, rows, source->frame_count,
			      MAX(MOST_FUNCTIONS / count, least), 1);
		free(rows);
	}
	free(groups);
}

void lines_flat(const struct profile_tree *tree, size_t metric, enum grouping by, size_t width,
		struct lines *lines)
{
	*lines = (struct lines){ .whole = tree_total(tree, metric) };
	if (by != BY_FUNCTION && by != BY_LINE) {
		groups_make(tree, by, lines_group_width(metric, width), &lines->grouped);
		add_groups(lines, tree, metric, by);
		return;
	}

	struct flat_row *rows = tree_flatten(tree, metric);

	add_functions(lines, tree, rows, tree->frame_count, MOST_FUNCTIONS, 0);
	free(rows);
}

void lines_free(struct lines *lines)
{
	free(lines->items);
	profile_tree_free(&lines->grouped);
	profile_tree_free(&lines->joined);
	*lines = (struct lines){ 0 };
}
