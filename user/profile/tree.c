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

static bool same_frame(const struct profile_frame *left, const struct profile_frame *right)
{
	bool is_same = left->vaddr == right->vaddr &&
		       left->instruction_vaddr == right->instruction_vaddr &&
		       left->is_inlined == right->is_inlined &&
		       left->line_count == right->line_count &&
		       same_text(left->name, right->name) && same_text(left->module, right->module);

	for (size_t i = 0; is_same && i < left->line_count; i++)
		is_same = left->lines[i].line == right->lines[i].line &&
			  same_text(left->lines[i].inlined, right->lines[i].inlined) &&
			  same_text(left->lines[i].file, right->lines[i].file);
	return is_same;
}

uint32_t tree_copy_frame(struct tree_builder *builder, const struct profile_frame *frame)
{
	struct profile_tree *tree = builder->tree;
	uint64_t hash = hash_number(hash_number(0, frame->vaddr), frame->instruction_vaddr);

	hash = hash_text(hash_text(hash, frame->name), frame->module);
	for (size_t i = 0; i < frame->line_count; i++)
		hash = hash_text(hash_text(hash_number(hash, (uint64_t)frame->lines[i].line),
					   frame->lines[i].file),
				 frame->lines[i].inlined);
	HASH_FOR_EACH(slot, &builder->frames, hash) {
		if (same_frame(&tree->frames[slot->item], frame))
			return slot->item;
	}

	struct profile_frame copy = {
		.name = alloc_string(frame->name),
		.module = alloc_string(frame->module),
		.vaddr = frame->vaddr,
		.instruction_vaddr = frame->instruction_vaddr,
		.is_inlined = frame->is_inlined,
	};

	for (size_t i = 0; i < frame->line_count; i++)
		*ARRAY_APPEND(copy.lines, copy.line_count) =
			(struct profile_line){ alloc_string(frame->lines[i].inlined),
					       alloc_string(frame->lines[i].file),
					       frame->lines[i].line };
	hash_add(&builder->frames, hash, tree->frame_count);
	*ARRAY_APPEND(tree->frames, tree->frame_count) = copy;
	return (uint32_t)tree->frame_count - 1;
}

uint32_t tree_add_frame(struct tree_builder *builder, const char *name, const char *module,
			uint64_t vaddr)
{
	const struct profile_frame frame = { .name = (char *)name,
					     .module = (char *)module,
					     .vaddr = vaddr };

	return tree_copy_frame(builder, &frame);
}

uint32_t tree_copy_task(struct tree_builder *builder, const struct profile_task *task)
{
	struct profile_tree *tree = builder->tree;
	uint64_t hash = hash_number(hash_number(0, (uint64_t)task->pid), (uint64_t)task->tid);

	hash = hash_text(hash_text(hash, task->process_name), task->thread_name);
	hash = hash_text(hash, task->cmdline);
	HASH_FOR_EACH(slot, &builder->tasks, hash) {
		const struct profile_task *known = &tree->tasks[slot->item];

		if (known->pid == task->pid && known->tid == task->tid &&
		    same_text(known->process_name, task->process_name) &&
		    same_text(known->thread_name, task->thread_name) &&
		    same_text(known->cmdline, task->cmdline))
			return slot->item;
	}

	const struct profile_task copy = { task->pid, task->tid, alloc_string(task->process_name),
					   alloc_string(task->thread_name),
					   alloc_string(task->cmdline) };

	hash_add(&builder->tasks, hash, tree->task_count);
	*ARRAY_APPEND(tree->tasks, tree->task_count) = copy;
	return (uint32_t)tree->task_count - 1;
}

uint32_t tree_add_task(struct tree_builder *builder, int pid, int tid, const char *process_name,
		       const char *thread_name)
{
	return tree_copy_task(builder, &(struct profile_task){ pid, tid, (char *)process_name,
							       (char *)thread_name, NULL });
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
