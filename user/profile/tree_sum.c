#include "profile/tree_sum.h"

#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "profile/tree.h"

/*
 * For each path of `from`, its index in the builder's tree, which gains those that it lacks. With
 * `by_tid`, a thread's names make no difference. The caller frees the result.
 */
static uint32_t *add_paths(const struct profile_tree *from, struct tree_builder *in, bool by_tid)
{
	uint32_t *frames = alloc_zeroed(from->frame_count, sizeof(*frames));
	uint32_t *tasks = alloc_zeroed(from->task_count, sizeof(*tasks));
	uint32_t *paths = alloc_zeroed(from->path_count, sizeof(*paths));

	for (size_t i = 0; i < from->frame_count; i++)
		frames[i] = tree_copy_frame(in, &from->frames[i]);
	for (size_t i = 0; i < from->task_count; i++) {
		const struct profile_task *task = &from->tasks[i];

		tasks[i] = by_tid && task->tid ? tree_add_task(in, task->pid, task->tid, NULL, NULL)
					       : tree_copy_task(in, task);
	}
	for (size_t i = 0; i < from->path_count; i++) {
		const struct profile_path *path = &from->paths[i];
		uint32_t parent = path->parent == NO_PARENT ? NO_PARENT : paths[path->parent];

		paths[i] = tree_add_path(in, parent, frames[path->frame], tasks[path->task]);
	}
	free(frames);
	free(tasks);
	return paths;
}

static void add_tree(struct tree_builder *builder, const struct profile_tree *part)
{
	struct profile_tree *tree = builder->tree;
	uint32_t *paths = add_paths(part, builder, false);

	for (size_t metric = 0; metric < tree->metric_count; metric++) {
		int own = tree_find_metric(part, tree->metrics[metric]);

		for (size_t i = 0; i < part->path_count; i++)
			tree->paths[paths[i]].values[metric] += part->paths[i].values[own];
	}
	free(paths);
}

void tree_merge(struct profile_tree *whole, const struct profile_tree *part)
{
	const char **shared = alloc_zeroed(whole->metric_count, sizeof(*shared));
	struct profile_tree merged = { 0 };
	struct tree_builder builder;
	size_t count = 0;

	for (size_t i = 0; i < whole->metric_count; i++) {
		if (tree_find_metric(part, whole->metrics[i]) >= 0)
			shared[count++] = whole->metrics[i];
	}
	if (count) {
		tree_builder_open(&builder, &merged, shared, count);
		add_tree(&builder, whole);
		add_tree(&builder, part);
		tree_builder_close(&builder);
	}
	free(shared);
	profile_tree_free(whole);
	*whole = merged;
}

/* What each path of `later` has gained, metric by metric. */
static uint64_t *path_gains(const struct profile_tree *earlier, const struct profile_tree *later)
{
	size_t width = later->metric_count;
	uint64_t *gains = alloc_zeroed(later->path_count, width * sizeof(*gains));
	struct tree_builder builder;
	struct profile_tree seen;

	tree_builder_open(&builder, &seen, (const char *const *)later->metrics, width);

	/* A thread may have changed its name in between. */
	uint32_t *before = add_paths(earlier, &builder, true);
	uint32_t *after = add_paths(later, &builder, true);

	for (size_t metric = 0; metric < width; metric++) {
		int old = tree_find_metric(earlier, later->metrics[metric]);

		for (size_t i = 0; old >= 0 && i < earlier->path_count; i++)
			seen.paths[before[i]].values[metric] += earlier->paths[i].values[old];
		for (size_t i = 0; i < later->path_count; i++) {
			uint64_t *known = &seen.paths[after[i]].values[metric];
			uint64_t value = later->paths[i].values[metric];

			gains[i * width + metric] = value - MIN(*known, value);
			*known -= MIN(*known, value);
		}
	}
	free(before);
	free(after);
	tree_builder_close(&builder);
	profile_tree_free(&seen);
	return gains;
}

static bool *paths_with_gains(const struct profile_tree *tree, const uint64_t *gains)
{
	bool *is_kept = alloc_zeroed(tree->path_count, sizeof(*is_kept));

	for (size_t i = tree->path_count; i-- > 0;) {
		for (size_t metric = 0; metric < tree->metric_count; metric++)
			is_kept[i] |= gains[i * tree->metric_count + metric] > 0;
		if (is_kept[i] && tree->paths[i].parent != NO_PARENT)
			is_kept[tree->paths[i].parent] = true;
	}
	return is_kept;
}

void tree_subtract(const struct profile_tree *earlier, const struct profile_tree *later,
		   struct profile_tree *interval)
{
	*interval = (struct profile_tree){ 0 };
	if (!later->metric_count)
		return;

	uint64_t *gains = path_gains(earlier, later);
	bool *is_kept = paths_with_gains(later, gains);
	struct profile_tree kept = *later;
	uint32_t *numbers = alloc_zeroed(later->path_count, sizeof(*numbers));
	struct tree_builder builder;

	kept.paths = alloc_zeroed(later->path_count, sizeof(*kept.paths));
	kept.path_count = 0;
	for (size_t i = 0; i < later->path_count; i++) {
		struct profile_path path = later->paths[i];

		if (!is_kept[i])
			continue;
		if (path.parent != NO_PARENT)
			path.parent = numbers[path.parent];
		path.values = &gains[i * later->metric_count];
		numbers[i] = (uint32_t)kept.path_count;
		kept.paths[kept.path_count++] = path;
	}
	tree_builder_open(&builder, interval, (const char *const *)later->metrics,
			  later->metric_count);

	uint32_t *added = add_paths(&kept, &builder, false);

	for (size_t i = 0; i < kept.path_count; i++)
		tree_add_values(&builder, added[i], kept.paths[i].values);
	tree_builder_close(&builder);
	free(added);
	free(kept.paths);
	free(numbers);
	free(is_kept);
	free(gains);
}
