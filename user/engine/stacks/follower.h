/*
 * Keeps the mappings of some processes up to date, from the kernel's records of all. So a stack can
 * be unwound after its process has ended, and no thread needs an event of its own.
 */
#pragma once

#include "engine/stacks/rings.h"
#include "engine/stacks/tasks.h"

/* Set the first two, and zero the rest. It follows each process that `tasks` knows. */
struct follower {
	struct tasks *tasks;
	bool follows_children;
	struct rings rings;
};

/* Logs nothing. After a failure, only /proc tells of mappings. */
int follower_open(struct follower *follower, size_t cpu_count);
/* Applies the changes so far. Before each, `catch_up` is to unwind the stacks from before it. */
void follower_drain(struct follower *follower, void (*catch_up)(void *context, uint64_t until_ns),
		    void *context);
void follower_close(struct follower *follower);
