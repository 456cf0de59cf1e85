/* Parts of profiles, for the tests of intervals and runs. */
#pragma once

#include "profile/tree.h"
#include "report.h"

/* One thread, with `main` calling each of the two functions. */
static inline void plant_tree(struct profile_tree *tree, const char *thread, uint64_t idle,
			      uint64_t busy)
{
	struct tree_builder builder;

	tree_builder_open(&builder, tree, (const char *[]){ "samples" }, 1);

	uint32_t task = tree_add_task(&builder, 1, 2, "prog", thread);
	uint32_t root =
		tree_add_path(&builder, NO_PARENT, tree_add_frame(&builder, "main", "m", 1), task);

	tree_add_values(
		&builder,
		tree_add_path(&builder, root, tree_add_frame(&builder, "idle", "m", 2), task),
		&idle);
	tree_add_values(
		&builder,
		tree_add_path(&builder, root, tree_add_frame(&builder, "busy", "m", 3), task),
		&busy);
	tree_builder_close(&builder);
}

/* To the first function. */
static inline void add_slow_call(struct profile *profile, uint64_t wall_ns)
{
	struct profile_function *function = &profile->functions[0];
	struct profile_call *call = ARRAY_APPEND(function->slowest, function->slowest_count);

	call->thread_name = alloc_string("worker");
	call->counters = alloc_zeroed(profile->event_count, sizeof(*call->counters));
	call->counters[WALL] = wall_ns;
}
