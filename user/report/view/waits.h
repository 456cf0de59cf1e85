/* Samples with time off the CPU: their wall time, and what the threads did in it. */
#pragma once

#include "report/view/idle.h"

#define WALL_METRIC "wall-ns"

/* Running, or waiting for one reason. */
struct thread_state {
	const char *name; /* a frame's: `[lock]` */
	uint64_t ns;
};

/* Whether the tree is of samples, and has both `cpu-ns` and `off-cpu-ns`. */
bool waits_are_in(const struct profile_tree *tree);
/* Whether the metric includes time off the CPU. */
bool waits_count_in(const char *metric);

/* A copy with `wall-ns`, and without the idle threads' waits. Free it with profile_tree_free(). */
void waits_add_wall_time(const struct profile_tree *tree, const struct idle_threads *idle,
			 struct profile_tree *timed);
/* Longest first. The caller frees them. */
struct thread_state *waits_sum_states(const struct profile_tree *tree, bool with_running,
				      size_t *count);
