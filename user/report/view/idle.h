/* The threads that only wait for work, whose waits would drown all others. */
#pragma once

#include "core/lookup.h"
#include "core/profile.h"

/* Zeroed, it holds none. */
struct idle_threads {
	struct map threads; /* all, idle or not */
	/* Of the idle ones among those that are shown: */
	size_t count;
	bool may_be_more; /* some were not told apart */
	uint64_t off_cpu_ns;
	uint64_t whole_ns;             /* the wall time that those waits are part of */
	const char *function, *reason; /* where the largest pool waits; they point into `all` */
	size_t pool_size;
};

/*
 * Judges by `all`, the sampled tree by function. Finds none if `shown`, which is made from the
 * same samples, has no other threads.
 */
void idle_threads_find(const struct profile_tree *all, const struct profile_tree *shown,
		       struct idle_threads *idle);
void idle_threads_free(struct idle_threads *idle);

/* For each of a tree's tasks, whether it is idle. The caller frees them. */
bool *idle_threads_mark(const struct idle_threads *idle, const struct profile_tree *tree);
/* How much of a task's waiting is not shown; 0 unless it is idle. */
uint64_t idle_threads_set_aside_ns(const struct idle_threads *idle,
				   const struct profile_task *task);
/* Adds that time to the name of each idle thread, for a view by thread. */
void idle_threads_label(const struct idle_threads *idle, struct profile_tree *tree);
/* How many they are, how long they waited and where. Allocated, or NULL for none. */
char *idle_threads_describe(const struct idle_threads *idle);
