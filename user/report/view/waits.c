#include "report/view/waits.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "report/view/figure.h"
#include "report/view/frames.h"

bool waits_are_in(const struct profile_tree *tree)
{
	return tree_find_metric(tree, OFF_CPU_METRIC) >= 0 &&
	       tree_find_metric(tree, "cpu-ns") >= 0 && !tree_counts_calls(tree, 0);
}

bool waits_count_in(const char *metric)
{
	return strcmp(metric, OFF_CPU_METRIC) == 0 || strcmp(metric, WALL_METRIC) == 0;
}

/* Those with a value that stays, and their callers. */
static bool *find_needed_paths(const struct profile_tree *tree, const bool *is_idle, size_t off_cpu)
{
	bool *is_needed = alloc_zeroed(tree->path_count, sizeof(*is_needed));

	for (size_t i = tree->path_count; i--;) {
		const struct profile_path *path = &tree->paths[i];

		for (size_t j = 0; j < tree->metric_count; j++)
			is_needed[i] |= path->values[j] && (j != off_cpu || !is_idle[path->task]);
		if (path->parent != NO_PARENT)
			is_needed[path->parent] |= is_needed[i];
	}
	return is_needed;
}

void waits_add_wall_time(const struct profile_tree *tree, const struct idle_threads *idle,
			 struct profile_tree *timed)
{
	size_t cpu = (size_t)tree_find_metric(tree, "cpu-ns"), wall = tree->metric_count;
	size_t off_cpu = (size_t)tree_find_metric(tree, OFF_CPU_METRIC);
	bool *is_idle = idle_threads_mark(idle, tree);
	bool *is_needed = find_needed_paths(tree, is_idle, off_cpu);
	uint32_t *paths = alloc_zeroed(tree->path_count, sizeof(*paths));
	/* The number of each copy, from 1. */
	uint32_t *frames = alloc_zeroed(tree->frame_count, sizeof(*frames));
	uint32_t *tasks = alloc_zeroed(tree->task_count, sizeof(*tasks));
	struct tree_builder builder;

	tree_builder_open(&builder, timed, (const char *const *)tree->metrics, tree->metric_count);
	*ARRAY_APPEND(timed->metrics, timed->metric_count) = alloc_string(WALL_METRIC);
	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];

		if (!is_needed[i])
			continue;
		if (!frames[path->frame])
			frames[path->frame] =
				tree_copy_frame(&builder, &tree->frames[path->frame]) + 1;
		if (!tasks[path->task])
			tasks[path->task] = tree_copy_task(&builder, &tree->tasks[path->task]) + 1;
		paths[i] = tree_add_path(
			&builder, path->parent == NO_PARENT ? NO_PARENT : paths[path->parent],
			frames[path->frame] - 1, tasks[path->task] - 1);

		uint64_t *values = timed->paths[paths[i]].values;

		for (size_t j = 0; j < tree->metric_count; j++)
			values[j] += j == off_cpu && is_idle[path->task] ? 0 : path->values[j];
		values[wall] = values[cpu] + values[off_cpu];
	}
	tree_builder_close(&builder);
	free(tasks);
	free(frames);
	free(paths);
	free(is_needed);
	free(is_idle);
}

static int compare_states(const void *left_state, const void *right_state)
{
	const struct thread_state *left = left_state, *right = right_state;

	if (left->ns != right->ns)
		return left->ns > right->ns ? -1 : 1;
	return strcmp(left->name, right->name);
}

struct thread_state *waits_sum_states(const struct profile_tree *tree, bool with_running,
				      size_t *count)
{
	struct flat_row *rows = tree_flatten(tree, (size_t)tree_find_metric(tree, OFF_CPU_METRIC));
	struct thread_state *states = NULL, charged = { "waiting, charged to a caller", 0 };

	*count = 0;
	for (size_t i = 0; i < tree->frame_count; i++) {
		if (!frame_is_wait(&tree->frames[i]))
			charged.ns += rows[i].self;
		else if (rows[i].self)
			*ARRAY_APPEND(states, *count) =
				(struct thread_state){ or_empty(tree->frames[i].name),
						       rows[i].self };
	}
	if (charged.ns)
		*ARRAY_APPEND(states, *count) = charged;
	if (with_running)
		*ARRAY_APPEND(states, *count) = (struct thread_state){
			"on the CPU", tree_total(tree, (size_t)tree_find_metric(tree, "cpu-ns"))
		};
	if (*count)
		qsort(states, *count, sizeof(*states), compare_states);
	free(rows);
	return states;
}
