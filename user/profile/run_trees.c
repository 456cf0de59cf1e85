#include "profile/run_trees.h"

#include <string.h>

#include "core/alloc.h"

static bool have_same_metrics(const struct profile_tree *a, const struct profile_tree *b)
{
	bool is_same = a->metric_count == b->metric_count;

	for (size_t i = 0; is_same && i < a->metric_count; i++)
		is_same = strcmp(a->metrics[i], b->metrics[i]) == 0;
	return is_same;
}

static void move_tree(struct profile_tree *whole, struct profile_tree *more)
{
	const uint32_t first_path = (uint32_t)whole->path_count;

	if (!have_same_metrics(whole, more)) {
		profile_tree_free(whole);
		return;
	}
	for (size_t i = 0; i < more->path_count; i++) {
		struct profile_path path = more->paths[i];

		path.parent += path.parent == NO_PARENT ? 0 : first_path;
		path.frame += (uint32_t)whole->frame_count;
		path.task += (uint32_t)whole->task_count;
		*ARRAY_APPEND(whole->paths, whole->path_count) = path;
	}
	for (size_t i = 0; i < more->frame_count; i++)
		*ARRAY_APPEND(whole->frames, whole->frame_count) = more->frames[i];
	for (size_t i = 0; i < more->task_count; i++)
		*ARRAY_APPEND(whole->tasks, whole->task_count) = more->tasks[i];
	more->path_count = more->frame_count = more->task_count = 0;
}

void run_trees_append(struct profile *whole, struct profile *more)
{
	struct profile_tree *sampled = &more->sampling.tree;

	for (size_t i = 0; more->run_count <= 1 && i < sampled->task_count; i++)
		sampled->tasks[i].pid = -1 - (int)whole->run_count;
	if (!whole->run_count)
		return;
	move_tree(&whole->calls, &more->calls);
	move_tree(&whole->sampling.tree, sampled);
}
