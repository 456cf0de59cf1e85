#include "profile/tree.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

#define FIRST_CAPACITY 64

struct tree_slot {
	uint32_t hash;
	uint32_t number; /* the item's index plus one; 0 in a free slot */
};

static uint64_t hash_number(uint64_t hash, uint64_t number)
{
	hash = (hash ^ number) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
	for (; text && *text; text++)
		hash = hash_number(hash, (unsigned char)*text);
	return hash_number(hash, 0);
}

static bool same_text(const char *left, const char *right)
{
	return left && right ? strcmp(left, right) == 0 : left == right;
}

static void grow(struct tree_index *index)
{
	struct tree_index grown = { .capacity = index->capacity ? 2 * index->capacity
								: FIRST_CAPACITY };

	grown.slots = alloc_zeroed(grown.capacity, sizeof(*grown.slots));
	for (size_t i = 0; i < index->capacity; i++) {
		size_t at = index->slots[i].hash;

		if (!index->slots[i].number)
			continue;
		while (grown.slots[at & (grown.capacity - 1)].number)
			at++;
		grown.slots[at & (grown.capacity - 1)] = index->slots[i];
	}
	free(index->slots);
	*index = grown;
}

typedef bool item_test(const struct profile_tree *tree, uint32_t item, const void *key);

/* The index of the item that equals `key`; else `count`, which the caller must now append. */
static uint32_t intern(struct tree_index *index, const struct profile_tree *tree, size_t count,
		       uint64_t hash, item_test *equals, const void *key)
{
	if (2 * count >= index->capacity)
		grow(index);
	for (size_t at = (uint32_t)hash;; at++) {
		struct tree_slot *slot = &index->slots[at & (index->capacity - 1)];

		if (!slot->number)
			*slot = (struct tree_slot){ (uint32_t)hash, (uint32_t)count + 1 };
		else if (slot->hash != (uint32_t)hash || !equals(tree, slot->number - 1, key))
			continue;
		return slot->number - 1;
	}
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
	free(builder->frames.slots);
	free(builder->tasks.slots);
	free(builder->paths.slots);
	*builder = (struct tree_builder){ 0 };
}

static bool frame_equals(const struct profile_tree *tree, uint32_t item, const void *key)
{
	const struct profile_frame *left = &tree->frames[item], *right = key;

	return left->vaddr == right->vaddr && same_text(left->name, right->name) &&
	       same_text(left->module, right->module);
}

uint32_t tree_add_frame(struct tree_builder *builder, const char *name, const char *module,
			uint64_t vaddr)
{
	struct profile_tree *tree = builder->tree;
	const struct profile_frame key = { (char *)name, (char *)module, vaddr };
	uint64_t hash = hash_text(hash_text(hash_number(1, vaddr), name), module);
	uint32_t item = intern(&builder->frames, tree, tree->frame_count, hash, frame_equals, &key);

	if (item == tree->frame_count)
		*ARRAY_APPEND(tree->frames, tree->frame_count) =
			(struct profile_frame){ alloc_string(name), alloc_string(module), vaddr };
	return item;
}

static bool task_equals(const struct profile_tree *tree, uint32_t item, const void *key)
{
	const struct profile_task *left = &tree->tasks[item], *right = key;

	return left->pid == right->pid && left->tid == right->tid &&
	       same_text(left->process_name, right->process_name) &&
	       same_text(left->thread_name, right->thread_name);
}

uint32_t tree_add_task(struct tree_builder *builder, int pid, int tid, const char *process_name,
		       const char *thread_name)
{
	struct profile_tree *tree = builder->tree;
	const struct profile_task key = { pid, tid, (char *)process_name, (char *)thread_name };
	uint64_t hash = hash_number(hash_number(1, (uint64_t)pid), (uint64_t)tid);

	hash = hash_text(hash_text(hash, process_name), thread_name);

	uint32_t item = intern(&builder->tasks, tree, tree->task_count, hash, task_equals, &key);

	if (item == tree->task_count)
		*ARRAY_APPEND(tree->tasks, tree->task_count) =
			(struct profile_task){ pid, tid, alloc_string(process_name),
					       alloc_string(thread_name) };
	return item;
}

static bool path_equals(const struct profile_tree *tree, uint32_t item, const void *key)
{
	const struct profile_path *left = &tree->paths[item], *right = key;

	return left->parent == right->parent && left->frame == right->frame &&
	       left->task == right->task;
}

uint32_t tree_add_path(struct tree_builder *builder, uint32_t parent, uint32_t frame, uint32_t task)
{
	struct profile_tree *tree = builder->tree;
	struct profile_path key = { .parent = parent, .frame = frame, .task = task };
	uint64_t hash = hash_number(hash_number(hash_number(1, parent), frame), task);
	uint32_t item = intern(&builder->paths, tree, tree->path_count, hash, path_equals, &key);

	if (item == tree->path_count) {
		key.values = alloc_zeroed(tree->metric_count, sizeof(*key.values));
		*ARRAY_APPEND(tree->paths, tree->path_count) = key;
	}
	return item;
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
