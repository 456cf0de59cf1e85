/* Builds a call tree in which each frame, task and path appears once. Each step takes O(1). */
#pragma once

#include "core/hash.h"
#include "core/profile.h"

struct tree_builder {
	struct profile_tree *tree;
	struct hash_table frames, tasks, paths;
};

/* Starts `*tree` anew, with a copy of the metrics' names. */
void tree_builder_open(struct tree_builder *builder, struct profile_tree *tree,
		       const char *const *metrics, size_t metric_count);
/* The tree stays, for profile_tree_free(). */
void tree_builder_close(struct tree_builder *builder);

/* Each returns the index of the equal item, which it adds, with copies of its text, if it is new.
 */
uint32_t tree_add_frame(struct tree_builder *builder, const char *name, const char *module,
			uint64_t vaddr);
uint32_t tree_add_task(struct tree_builder *builder, int pid, int tid, const char *process_name,
		       const char *thread_name);
/* The same for an item of any tree, with all its members. */
uint32_t tree_copy_frame(struct tree_builder *builder, const struct profile_frame *frame);
uint32_t tree_copy_task(struct tree_builder *builder, const struct profile_task *task);
/* A new path's values are zero. */
uint32_t tree_add_path(struct tree_builder *builder, uint32_t parent, uint32_t frame,
		       uint32_t task);
/* Adds one value for each metric. */
void tree_add_values(struct tree_builder *builder, uint32_t path, const uint64_t *values);

/* The metric's index, or -1. */
int tree_find_metric(const struct profile_tree *tree, const char *name);
/* Whether the metric is a number of calls, which belong to one function and not to its callers. */
bool tree_counts_calls(const struct profile_tree *tree, size_t metric);
bool tree_path_has_values(const struct profile_tree *tree, size_t path);
uint64_t tree_total(const struct profile_tree *tree, size_t metric);
