#include "sample/stacks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

#define METRIC_COUNT 2
#define OTHERS "[others]"

struct path {
	struct key key;
	uint32_t number, parent, frame, task;
	uint64_t samples, weight;
};

/* Takes over `text`. A new one gets the next number, if `may_add`. */
static size_t number_text(struct numbering *numbering, char *text, bool may_add)
{
	size_t number = name_index_find(&numbering->index, text);

	if (number != LOOKUP_NONE || !may_add) {
		free(text);
		return number;
	}
	*ARRAY_APPEND(numbering->texts, numbering->count) = text;
	name_index_add(&numbering->index, text);
	return numbering->count - 1;
}

static void numbering_free(struct numbering *numbering)
{
	for (size_t i = 0; i < numbering->count; i++)
		free(numbering->texts[i]);
	free(numbering->texts);
	name_index_free(&numbering->index);
	*numbering = (struct numbering){ 0 };
}

uint32_t stacks_frame(struct stacks *stacks, const char *name, const char *module, uint64_t vaddr)
{
	char *text = alloc_printf("%" PRIx64 " %zu %s%s", vaddr, strlen(name), name, module);
	size_t number = number_text(&stacks->frame_numbers, text, true);

	if (number == stacks->frame_count)
		*ARRAY_APPEND(stacks->frames, stacks->frame_count) =
			(struct profile_frame){ alloc_string(name), alloc_string(module), vaddr };
	return (uint32_t)number;
}

uint32_t stacks_mark(struct stacks *stacks, const char *name)
{
	return stacks_frame(stacks, name, name, 0);
}

static size_t find_task(struct stacks *stacks, int pid, int tid, const char *process_name,
			const char *thread_name, size_t limit)
{
	char *text = alloc_printf("%d %d %zu %s%s", pid, tid, strlen(process_name), process_name,
				  thread_name);
	size_t number = number_text(&stacks->task_numbers, text, stacks->task_count < limit);

	if (number == stacks->task_count)
		*ARRAY_APPEND(stacks->tasks, stacks->task_count) =
			(struct profile_task){ pid, tid, alloc_string(process_name),
					       alloc_string(thread_name) };
	return number;
}

static bool has_process(const struct stacks *stacks, int pid)
{
	for (size_t i = 0; i < STACKS_MAX_TASKS; i++) {
		if (stacks->tasks[i].pid == pid)
			return true;
	}
	return false;
}

uint32_t stacks_task(struct stacks *stacks, int pid, int tid, const char *process_name,
		     const char *thread_name)
{
	size_t number = find_task(stacks, pid, tid, process_name, thread_name, STACKS_MAX_TASKS);

	if (number == LOOKUP_NONE) {
		stacks->has_pooled_tasks = true;
		number = find_task(stacks, has_process(stacks, pid) ? pid : 0, 0, process_name,
				   thread_name, 2UL * STACKS_MAX_TASKS);
	}
	if (number == LOOKUP_NONE)
		number = find_task(stacks, 0, 0, OTHERS, OTHERS, SIZE_MAX);
	return (uint32_t)number;
}

/* NULL if it takes new paths, and `may_add` is false. */
static struct path *follow(struct stacks *stacks, uint32_t task, const uint32_t *frames,
			   size_t depth, bool may_add)
{
	struct path *path = NULL;

	while (depth-- > 0) {
		uint32_t parent = path ? path->number : NO_PARENT, frame = frames[depth];
		struct key key = { (uint64_t)parent << 32 | frame, task };

		path = keyed_find(&stacks->by_key, key);
		if (path)
			continue;
		if (!may_add)
			return NULL;
		path = keyed_add(&stacks->by_key, key, sizeof(*path));
		*path = (struct path){
			key, (uint32_t)stacks->path_count, parent, frame, task, 0, 0
		};
		*ARRAY_APPEND(stacks->paths, stacks->path_count) = path;
	}
	return path;
}

void stacks_count(struct stacks *stacks, uint32_t task, const uint32_t *frames, size_t depth,
		  uint64_t weight)
{
	/* The last tenth of the room is for the functions of the stacks that find none. */
	const size_t whole_limit = STACKS_MAX_PATHS - STACKS_MAX_PATHS / 10;
	struct path *path = follow(stacks, task, frames, depth, stacks->path_count < whole_limit);

	if (!path) {
		const uint32_t brief[] = { frames[0], stacks_mark(stacks, "[no room]") };

		stacks->shortened++;
		path = follow(stacks, task, brief, 2, stacks->path_count < STACKS_MAX_PATHS);
		if (!path)
			path = follow(stacks, task, &brief[1], 1, true);
	}
	path->samples++;
	path->weight += weight;
	stacks->samples++;
}

void stacks_export(const struct stacks *stacks, const char *weight_name, struct profile_tree *tree)
{
	/* One more than a frame's number in the tree, which leaves out those that no path uses. */
	uint32_t *exported = alloc_zeroed(stacks->frame_count, sizeof(*exported));

	*tree = (struct profile_tree){ 0 };
	*ARRAY_APPEND(tree->metrics, tree->metric_count) = alloc_string("samples");
	*ARRAY_APPEND(tree->metrics, tree->metric_count) = alloc_string(weight_name);
	for (size_t i = 0; i < stacks->task_count; i++) {
		const struct profile_task *task = &stacks->tasks[i];

		*ARRAY_APPEND(tree->tasks, tree->task_count) =
			(struct profile_task){ task->pid, task->tid,
					       alloc_string(task->process_name),
					       alloc_string(task->thread_name) };
	}
	for (size_t i = 0; i < stacks->path_count; i++) {
		const struct path *path = stacks->paths[i];
		const struct profile_frame *frame = &stacks->frames[path->frame];
		uint64_t *values = alloc_zeroed(METRIC_COUNT, sizeof(*values));

		if (!exported[path->frame]) {
			*ARRAY_APPEND(tree->frames, tree->frame_count) =
				(struct profile_frame){ alloc_string(frame->name),
							alloc_string(frame->module), frame->vaddr };
			exported[path->frame] = (uint32_t)tree->frame_count;
		}
		values[0] = path->samples;
		values[1] = path->weight;
		*ARRAY_APPEND(tree->paths, tree->path_count) =
			(struct profile_path){ path->parent, exported[path->frame] - 1, path->task,
					       values };
	}
	free(exported);
}

void stacks_reset(struct stacks *stacks)
{
	profile_tree_free(
		&(struct profile_tree){ .tasks = stacks->tasks, .task_count = stacks->task_count });
	numbering_free(&stacks->task_numbers);
	keyed_free(&stacks->by_key);
	free(stacks->paths);
	*stacks = (struct stacks){ .frames = stacks->frames,
				   .frame_count = stacks->frame_count,
				   .frame_numbers = stacks->frame_numbers };
}

void stacks_free(struct stacks *stacks)
{
	stacks_reset(stacks);
	profile_tree_free(&(struct profile_tree){ .frames = stacks->frames,
						  .frame_count = stacks->frame_count });
	numbering_free(&stacks->frame_numbers);
	*stacks = (struct stacks){ 0 };
}
