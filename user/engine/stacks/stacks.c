#include "engine/stacks/stacks.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

#define OTHERS "[others]"

struct path {
	struct key key;
	uint32_t number, parent, frame, task;
	uint64_t samples, weight, off_cpu_ns;
};

void stacks_init(struct stacks *stacks)
{
	*stacks = (struct stacks){ 0 };
	tree_builder_open(&stacks->frame_builder, &stacks->frames, NULL, 0);
	tree_builder_open(&stacks->task_builder, &stacks->tasks, NULL, 0);
}

uint32_t stacks_frame(struct stacks *stacks, const char *name, const char *module, uint64_t vaddr)
{
	return tree_add_frame(&stacks->frame_builder, name, module, vaddr);
}

uint32_t stacks_mark(struct stacks *stacks, const char *name)
{
	return stacks_frame(stacks, name, name, 0);
}

static uint32_t pooled_task(struct stacks *stacks, int pid, const char *process_name,
			    const char *thread_name)
{
	const struct profile_task *tasks = stacks->tasks.tasks;
	size_t count = stacks->tasks.task_count, at = 0;

	while (at < STACKS_MAX_TASKS && tasks[at].pid != pid)
		at++;
	if (at == STACKS_MAX_TASKS)
		pid = 0;
	if (count < 2UL * STACKS_MAX_TASKS)
		return tree_add_task(&stacks->task_builder, pid, 0, process_name, thread_name);
	for (at = STACKS_MAX_TASKS; at < count; at++) {
		if (tasks[at].pid == pid && strcmp(tasks[at].process_name, process_name) == 0 &&
		    strcmp(tasks[at].thread_name, thread_name) == 0)
			return (uint32_t)at;
	}
	return tree_add_task(&stacks->task_builder, 0, 0, OTHERS, OTHERS);
}

uint32_t stacks_task(struct stacks *stacks, int pid, int tid, const char *process_name,
		     const char *thread_name)
{
	if (stacks->tasks.task_count < STACKS_MAX_TASKS)
		return tree_add_task(&stacks->task_builder, pid, tid, process_name, thread_name);
	stacks->has_pooled_tasks = true;
	return pooled_task(stacks, pid, process_name, thread_name);
}

/* NULL if it takes new paths, and `may_add` is false. */
static struct path *follow(struct stacks *stacks, uint32_t task, const uint32_t *frames,
			   size_t depth, bool may_add)
{
	struct path *path = NULL;

	while (depth-- > 0) {
		uint32_t parent = path ? path->number : NO_PARENT, frame = frames[depth];
		struct key key = { (uint64_t)parent << 32 | frame, task };

		path = map_find(&stacks->by_key, key);
		if (path)
			continue;
		if (!may_add)
			return NULL;
		path = map_add(&stacks->by_key, key, sizeof(*path));
		*path = (struct path){
			key, (uint32_t)stacks->path_count++, parent, frame, task, 0, 0, 0
		};
	}
	return path;
}

static struct path *path_of(struct stacks *stacks, uint32_t task, const uint32_t *frames,
			    size_t depth)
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
	return path;
}

void stacks_count(struct stacks *stacks, uint32_t task, const uint32_t *frames, size_t depth,
		  uint64_t weight)
{
	struct path *path = path_of(stacks, task, frames, depth);

	path->samples++;
	path->weight += weight;
	stacks->samples++;
}

void stacks_count_wait(struct stacks *stacks, uint32_t task, const uint32_t *frames, size_t depth,
		       uint64_t off_cpu_ns)
{
	path_of(stacks, task, frames, depth)->off_cpu_ns += off_cpu_ns;
}

void stacks_export(const struct stacks *stacks, const char *weight_name, struct profile_tree *tree)
{
	const char *const metrics[] = { "samples", weight_name, OFF_CPU_METRIC };
	/* One more than a frame's number in the tree, which leaves out those that no path uses. */
	uint32_t *exported = alloc_zeroed(stacks->frames.frame_count, sizeof(*exported));
	struct tree_builder builder;

	tree_builder_open(&builder, tree, metrics, ARRAY_SIZE(metrics) - !stacks->has_waits);
	for (size_t i = 0; i < stacks->tasks.task_count; i++) {
		const struct profile_task *task = &stacks->tasks.tasks[i];

		tree_add_task(&builder, task->pid, task->tid, task->process_name,
			      task->thread_name);
	}
	for (size_t i = 0; i < stacks->path_count; i++) {
		const struct path *path = stacks->by_key.items[i];
		const struct profile_frame *frame = &stacks->frames.frames[path->frame];

		if (!exported[path->frame])
			exported[path->frame] =
				tree_add_frame(&builder, frame->name, frame->module, frame->vaddr) +
				1;
		tree_add_path(&builder, path->parent, exported[path->frame] - 1, path->task);
		tree_add_values(&builder, path->number,
				(uint64_t[]){ path->samples, path->weight, path->off_cpu_ns });
	}
	tree_builder_close(&builder);
	free(exported);
}

void stacks_reset(struct stacks *stacks)
{
	tree_builder_close(&stacks->task_builder);
	profile_tree_free(&stacks->tasks);
	map_free(&stacks->by_key);
	*stacks = (struct stacks){ .keeps_lines = stacks->keeps_lines,
				   .keeps_listings = stacks->keeps_listings,
				   .has_waits = stacks->has_waits,
				   .frames = stacks->frames,
				   .frame_builder = stacks->frame_builder };
	tree_builder_open(&stacks->task_builder, &stacks->tasks, NULL, 0);
}

void stacks_free(struct stacks *stacks)
{
	stacks_reset(stacks);
	tree_builder_close(&stacks->frame_builder);
	profile_tree_free(&stacks->frames);
}
