#include "profile/counterpart.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

static int compare_identities(const struct profile_function *a, const struct profile_function *b)
{
	if (a->vaddr != b->vaddr)
		return a->vaddr < b->vaddr ? -1 : 1;
	if (a->is_region != b->is_region)
		return a->is_region - b->is_region;

	int order = strcmp(a->name, b->name);

	return order ? order : strcmp(a->module ? a->module : "", b->module ? b->module : "");
}

static int compare_indexes(const void *left, const void *right, void *context)
{
	const struct profile_function *functions = context;
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	int order = compare_identities(&functions[a], &functions[b]);

	return order ? order : (a > b) - (a < b);
}

static size_t *sorted_indexes(const struct profile *profile)
{
	size_t *indexes = alloc_zeroed(profile->function_count, sizeof(*indexes));

	for (size_t i = 0; i < profile->function_count; i++)
		indexes[i] = i;
	qsort_r(indexes, profile->function_count, sizeof(*indexes), compare_indexes,
		profile->functions);
	return indexes;
}

size_t *counterpart_functions(const struct profile *from, const struct profile *in)
{
	size_t *found = alloc_zeroed(from->function_count, sizeof(*found));
	size_t *wanted = sorted_indexes(from), *offered = sorted_indexes(in), next = 0;

	for (size_t i = 0; i < from->function_count; i++) {
		int order = 1;

		while (next < in->function_count &&
		       (order = compare_identities(&from->functions[wanted[i]],
						   &in->functions[offered[next]])) > 0)
			next++;
		found[wanted[i]] = order == 0 ? offered[next++] : NO_COUNTERPART;
	}
	free(wanted);
	free(offered);
	return found;
}

uint32_t *counterpart_paths(const struct profile_tree *from, struct tree_builder *in, bool by_tid)
{
	uint32_t *frames = alloc_zeroed(from->frame_count, sizeof(*frames));
	uint32_t *tasks = alloc_zeroed(from->task_count, sizeof(*tasks));
	uint32_t *paths = alloc_zeroed(from->path_count, sizeof(*paths));

	for (size_t i = 0; i < from->frame_count; i++) {
		const struct profile_frame *frame = &from->frames[i];

		frames[i] = tree_add_frame(in, frame->name, frame->module, frame->vaddr);
	}
	for (size_t i = 0; i < from->task_count; i++) {
		const struct profile_task *task = &from->tasks[i];
		bool is_named = !by_tid || !task->tid;

		tasks[i] = tree_add_task(in, task->pid, task->tid,
					 is_named ? task->process_name : NULL,
					 is_named ? task->thread_name : NULL);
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
