#include "profile/tree.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

static bool same_text(const char *left, const char *right)
{
	return left && right ? strcmp(left, right) == 0 : left == right;
}

void tree_builder_open(struct tree_builder *builder, struct profile_tree *tree,
		       const char *const *metrics, size_t metric_count)
{
	*builder = (struct tree_builder){ .tree = tree };
	*tree = (struct profile_tree){ 0 };
	for (size_t i = 0; i < metric_count; i++)
		*ARRAY_APPEND(tree->metrics, tree->metric_count) = alloc_string(metrics[i]);
}

void tree_builder_close(struct tree_builder *builder)
{
	hash_free(&builder->frames);
	hash_free(&builder->tasks);
	hash_free(&builder->paths);
	*builder = (struct tree_builder){ 0 };
}

uint32_t tree_add_frame(struct tree_builder *builder, const char *name, const char *module,
			uint64_t vaddr)
{
	struct profile_tree *tree = builder->tree;
	uint64_t hash = hash_text(hash_text(hash_number(0, vaddr), name), module);

	HASH_FOR_EACH(slot, &builder->frames, hash) {
		const struct profile_frame *frame = &tree->frames[slot->item];

		if (frame->vaddr == vaddr && same_text(frame->name, name) &&
		    same_text(frame->module, module))
			return slot->item;
	}
	hash_add(&builder->frames, hash, tree->frame_count);
	*ARRAY_APPEND(tree->frames, tree->frame_count) =
		(struct profile_frame){ alloc_string(name), alloc_string(module), vaddr };
	return (uint32_t)tree->frame_count - 1;
}

uint32_t tree_add_task(struct tree_builder *builder, int pid, int tid, const char *process_name,
		       const char *thread_name)
{
	struct profile_tree *tree = builder->tree;
	uint64_t hash = hash_number(hash_number(0, (uint64_t)pid), (uint64_t)tid);

	hash = hash_text(hash_text(hash, process_name), thread_name);
	HASH_FOR_EACH(slot, &builder->tasks, hash) {
		const struct profile_task *task = &tree->tasks[slot->item];

		if (task->pid == pid && task->tid == tid &&
		    same_text(task->process_name, process_name) &&
		    same_text(task->thread_name, thread_name))
			return slot->item;
	}
	hash_add(&builder->tasks, hash, tree->task_count);
	*ARRAY_APPEND(tree->tasks, tree->task_count) =
		(struct profile_task){ pid, tid, alloc_string(process_name),
				       alloc_string(thread_name) };
	return (uint32_t)tree->task_count - 1;
}

uint32_t tree_add_path(struct tree_builder *builder, uint32_t parent, uint32_t frame, uint32_t task)
{
	struct profile_tree *tree = builder->tree;
	uint64_t hash = hash_number(hash_number(0, (uint64_t)parent << 32 | frame), task);

	HASH_FOR_EACH(slot, &builder->paths, hash) {
		const struct profile_path *path = &tree->paths[slot->item];

		if (path->parent == parent && path->frame == frame && path->task == task)
			return slot->item;
	}
	uint64_t *values = alloc_zeroed(tree->metric_count, sizeof(*values));

	hash_add(&builder->paths, hash, tree->path_count);
	*ARRAY_APPEND(tree->paths, tree->path_count) =
		(struct profile_path){ parent, frame, task, values };
	return (uint32_t)tree->path_count - 1;
}

void tree_add_values(struct tree_builder *builder, uint32_t path, const uint64_t *values)
{
	for (size_t i = 0; i < builder->tree->metric_count; i++)
		builder->tree->paths[path].values[i] += values[i];
}

int tree_find_metric(const struct profile_tree *tree, const char *name)
{
	for (size_t i = 0; i < tree->metric_count; i++) {
		if (strcmp(tree->metrics[i], name) == 0)
			return (int)i;
	}
	return -1;
}

bool tree_counts_calls(const struct profile_tree *tree, size_t metric)
{
	return metric == 0 && strcmp(tree->metrics[0], "calls") == 0;
}

bool tree_path_has_values(const struct profile_tree *tree, size_t path)
{
	for (size_t i = 0; i < tree->metric_count; i++) {
		if (tree->paths[path].values[i])
			return true;
	}
	return false;
}

uint64_t tree_total(const struct profile_tree *tree, size_t metric)
{
	uint64_t total = 0;

	for (size_t i = 0; i < tree->path_count; i++)
		total += tree->paths[i].values[metric];
	return total;
}
