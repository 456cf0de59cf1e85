#include "engine/stacks/stacks.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

#define OTHERS "[others]"
/* The last tenth of each room is for what is kept of the stacks that find none. */
#define MAX_WHOLE_PATHS (STACKS_MAX_PATHS - STACKS_MAX_PATHS / 10)

/* A function's frame is its own owner. An address's frame borrows its owner's name and module. */
struct frame_owner {
	uint32_t shown, latest;
};

struct path {
	struct key key;
	uint32_t number, parent, frame, task;
	uint64_t samples, weight, off_cpu_ns;
};

struct pool {
	struct key key;
	uint32_t task;
};

void stacks_init(struct stacks *stacks)
{
	*stacks = (struct stacks){ 0 };
	tree_builder_open(&stacks->frame_builder, &stacks->frames, NULL, 0);
	tree_builder_open(&stacks->task_builder, &stacks->tasks, NULL, 0);
}

static void add_owner(struct stacks *stacks, uint32_t function)
{
	size_t count = stacks->frames.frame_count - 1;

	*ARRAY_APPEND(stacks->owners, count) = (struct frame_owner){ function, function };
}

static bool is_address(const struct stacks *stacks, uint32_t frame)
{
	return stacks->owners[frame].shown != frame;
}

uint32_t stacks_frame(struct stacks *stacks, const char *name, const char *module, uint64_t vaddr)
{
	size_t count = stacks->frames.frame_count;
	uint32_t frame = tree_add_frame(&stacks->frame_builder, name, module, vaddr);

	if (frame == count)
		add_owner(stacks, frame);
	return frame;
}

uint32_t stacks_mark(struct stacks *stacks, const char *name)
{
	return stacks_frame(stacks, name, name, 0);
}

uint32_t stacks_address(struct stacks *stacks, uint32_t function, uint64_t instruction_vaddr)
{
	struct profile_frame frame = stacks->frames.frames[function];

	if (stacks->address_count == STACKS_MAX_ADDRESSES) {
		stacks->lacks_addresses = true;
		return function;
	}
	frame.instruction_vaddr = instruction_vaddr;
	*ARRAY_APPEND(stacks->frames.frames, stacks->frames.frame_count) = frame;
	add_owner(stacks, function);
	stacks->address_count++;
	return (uint32_t)stacks->frames.frame_count - 1;
}

static char *shared_text(struct stacks *stacks, const char *text)
{
	if (!text)
		return NULL;
	size_t at = name_index_find(&stacks->texts, text);

	if (at == LOOKUP_NONE) {
		at = stacks->texts.count;
		name_index_add(&stacks->texts, alloc_string(text));
	}
	return (char *)stacks->texts.names[at];
}

void stacks_set_lines(struct stacks *stacks, uint32_t frame, const struct profile_line *lines,
		      size_t count)
{
	struct profile_frame *own = &stacks->frames.frames[frame];

	free(own->lines);
	own->lines = count ? alloc_zeroed(count, sizeof(*lines)) : NULL;
	own->line_count = count;
	for (size_t i = 0; i < count; i++) {
		own->lines[i] = lines[i];
		own->lines[i].inlined = shared_text(stacks, lines[i].inlined);
		own->lines[i].file = shared_text(stacks, lines[i].file);
	}
}

static void show_latest(struct stacks *stacks, size_t frame)
{
	struct frame_owner *owner = &stacks->owners[frame];

	owner->shown = owner->latest;
	stacks->frames.frames[frame].name = stacks->frames.frames[owner->shown].name;
}

void stacks_set_function(struct stacks *stacks, uint32_t frame, uint32_t function)
{
	stacks->owners[frame].latest = function;
	if (frame >= stacks->dumped_frame_count)
		show_latest(stacks, frame);
}

static void show_all_latest(struct stacks *stacks)
{
	for (size_t i = 0; i < stacks->dumped_frame_count; i++)
		show_latest(stacks, i);
	stacks->dumped_frame_count = 0;
}

void stacks_begin_dump(struct stacks *stacks, bool is_final)
{
	if (is_final)
		show_all_latest(stacks);
	stacks->dumped_frame_count = stacks->frames.frame_count;
}

/* NULL if it is new, and there are `most` already. */
static const struct pool *pool_of(struct stacks *stacks, const struct profile_task *task,
				  size_t most)
{
	uint64_t names = hash_text(hash_text(0, task->process_name), task->thread_name);
	struct key key = { hash_number(names, (uint64_t)task->pid), hash_text(0, task->cmdline) };
	struct pool *pool = map_find(&stacks->pools, key);

	if (!pool && stacks->pools.count < most) {
		pool = map_add(&stacks->pools, key, sizeof(*pool));
		pool->task = tree_copy_task(&stacks->task_builder, task);
	}
	return pool;
}

uint32_t stacks_task(struct stacks *stacks, const struct profile_task *task)
{
	const struct key process = { (uint64_t)task->pid, 0 };

	if (stacks->tasks.task_count < STACKS_MAX_TASKS) {
		if (!map_find(&stacks->pids, process))
			map_add(&stacks->pids, process, sizeof(process));
		return tree_copy_task(&stacks->task_builder, task);
	}
	struct profile_task group = *task;

	stacks->has_pooled_tasks = true;
	group.pid = map_find(&stacks->pids, process) ? task->pid : 0;
	group.tid = 0;

	const struct pool *pool = pool_of(stacks, &group, STACKS_MAX_CMDLINES);

	if (!pool) {
		stacks->lacks_cmdlines = true;
		group.cmdline = NULL;
		pool = pool_of(stacks, &group, STACKS_MAX_CMDLINES + STACKS_MAX_TASKS);
	}
	return pool ? pool->task : tree_add_task(&stacks->task_builder, 0, 0, OTHERS, OTHERS);
}

/* NULL if it takes new paths, and `may_add` is false. */
static struct path *follow(struct stacks *stacks, uint32_t task, const uint32_t *frames,
			   size_t depth, bool may_add)
{
	struct path *path = NULL;
	bool has_address = false;

	while (depth-- > 0) {
		uint32_t parent = path ? path->number : NO_PARENT, frame = frames[depth];
		struct key key = { (uint64_t)parent << 32 | frame, task };

		has_address |= is_address(stacks, frame);
		path = map_find(&stacks->by_key, key);
		if (path)
			continue;
		if (!may_add)
			return NULL;
		path = map_add(&stacks->by_key, key, sizeof(*path));
		*path = (struct path){
			key, (uint32_t)stacks->by_key.count - 1, parent, frame, task, 0, 0, 0
		};
		stacks->address_path_count += has_address;
		stacks->function_path_count += !has_address;
	}
	return path;
}

static struct path *function_path(struct stacks *stacks, uint32_t task, const uint32_t *frames,
				  size_t depth)
{
	size_t count = stacks->function_path_count;
	struct path *path = follow(stacks, task, frames, depth, count < MAX_WHOLE_PATHS);

	if (!path) {
		const uint32_t brief[] = { frames[0], stacks_mark(stacks, "[no room]") };

		stacks->shortened++;
		path = follow(stacks, task, brief, 2, count < STACKS_MAX_PATHS);
		if (!path)
			path = follow(stacks, task, &brief[1], 1, true);
	}
	return path;
}

static bool is_nameless_jit(const struct profile_frame *frame)
{
	return strcmp(frame->name, JIT_MODULE) == 0;
}

/* Puts functions in the place of the addresses from `first` on. Returns the new depth. */
static size_t coarsen(const struct stacks *stacks, uint32_t *frames, size_t first, size_t depth)
{
	size_t kept = first;

	for (size_t i = first; i < depth; i++) {
		uint32_t function = stacks->owners[frames[i]].latest;

		if (!kept || frames[kept - 1] != function ||
		    !is_nameless_jit(&stacks->frames.frames[function]))
			frames[kept++] = function;
	}
	return kept;
}

/* For lack of room, the callers' addresses go first, and then the innermost. */
static struct path *path_of(struct stacks *stacks, uint32_t task, const uint32_t *frames,
			    size_t depth)
{
	size_t innermost = 0, used = stacks->address_path_count;
	bool has_room = stacks->function_path_count < MAX_WHOLE_PATHS;

	while (innermost < depth && !is_address(stacks, frames[innermost]))
		innermost++;
	if (innermost == depth)
		return function_path(stacks, task, frames, depth);

	struct path *path = follow(stacks, task, frames, depth, has_room && used < MAX_WHOLE_PATHS);

	if (path)
		return path;
	uint32_t *coarse = alloc_zeroed(depth, sizeof(*frames));

	stacks->coarsened++;
	memcpy(coarse, frames, depth * sizeof(*frames));
	depth = coarsen(stacks, coarse, innermost + 1, depth);
	path = follow(stacks, task, coarse, depth, has_room && used < STACKS_MAX_PATHS);
	if (!path)
		path = function_path(stacks, task, coarse, coarsen(stacks, coarse, 0, depth));
	free(coarse);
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

static void export_tree(const struct stacks *stacks, const char *weight_name, bool by_address,
			struct profile_tree *tree)
{
	const char *const metrics[] = { "samples", weight_name, OFF_CPU_METRIC };
	/* One more than a frame's number in the tree, which leaves out those that no path uses. */
	uint32_t *frames = alloc_zeroed(stacks->frames.frame_count, sizeof(*frames));
	uint32_t *paths = alloc_zeroed(stacks->by_key.count, sizeof(*paths));
	struct tree_builder builder;

	tree_builder_open(&builder, tree, metrics, ARRAY_SIZE(metrics) - !stacks->has_waits);
	for (size_t i = 0; i < stacks->tasks.task_count; i++)
		tree_copy_task(&builder, &stacks->tasks.tasks[i]);
	for (size_t i = 0; i < stacks->by_key.count; i++) {
		const struct path *path = stacks->by_key.items[i];
		uint32_t own = by_address ? path->frame : stacks->owners[path->frame].shown;
		uint32_t parent = path->parent == NO_PARENT ? NO_PARENT : paths[path->parent];

		if (!frames[own])
			frames[own] = tree_copy_frame(&builder, &stacks->frames.frames[own]) + 1;
		uint32_t frame = frames[own] - 1;
		bool is_repeated = parent != NO_PARENT && tree->paths[parent].frame == frame;

		paths[i] = is_repeated && is_nameless_jit(&tree->frames[frame])
				   ? parent
				   : tree_add_path(&builder, parent, frame, path->task);
		tree_add_values(&builder, paths[i],
				(uint64_t[]){ path->samples, path->weight, path->off_cpu_ns });
	}
	tree_builder_close(&builder);
	free(paths);
	free(frames);
}

void stacks_export(const struct stacks *stacks, const char *weight_name, struct profile_tree *tree)
{
	export_tree(stacks, weight_name, false, tree);
}

void stacks_export_addresses(const struct stacks *stacks, const char *weight_name,
			     struct profile_tree *tree)
{
	export_tree(stacks, weight_name, true, tree);
}

void stacks_reset(struct stacks *stacks)
{
	tree_builder_close(&stacks->task_builder);
	profile_tree_free(&stacks->tasks);
	tree_builder_open(&stacks->task_builder, &stacks->tasks, NULL, 0);
	map_free(&stacks->by_key);
	map_free(&stacks->pools);
	map_free(&stacks->pids);
	show_all_latest(stacks);
	stacks->function_path_count = stacks->address_path_count = 0;
	stacks->samples = stacks->shortened = stacks->coarsened = 0;
	stacks->has_pooled_tasks = stacks->lacks_cmdlines = false;
}

void stacks_free(struct stacks *stacks)
{
	stacks_reset(stacks);
	for (uint32_t i = 0; i < stacks->frames.frame_count; i++) {
		if (!is_address(stacks, i))
			continue;
		free(stacks->frames.frames[i].lines);
		stacks->frames.frames[i] = (struct profile_frame){ 0 };
	}
	for (size_t i = 0; i < stacks->texts.count; i++)
		free((char *)stacks->texts.names[i]);
	name_index_free(&stacks->texts);
	free(stacks->owners);
	tree_builder_close(&stacks->frame_builder);
	profile_tree_free(&stacks->frames);
}
