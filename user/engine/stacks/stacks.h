/* The distinct stacks, and how many samples each has had. */
#pragma once

#include "core/lookup.h"
#include "profile/tree.h"

#define STACKS_MAX_PATHS 500000
/* Past this many, new threads are told apart by their names only; past twice as many, not at all.
 */
#define STACKS_MAX_TASKS 2000

#define KERNEL_MODULE "[kernel]"
#define TRUNCATED_NAME "[cut]"

struct stacks {
	bool keeps_lines, keeps_listings, has_waits; /* set these after stacks_init() */
	struct profile_tree frames, tasks;           /* each holds only those */
	struct tree_builder frame_builder, task_builder;
	struct map by_key;
	size_t path_count;
	uint64_t samples;
	uint64_t shortened; /* samples that kept only their last function, for lack of room */
	bool has_pooled_tasks;
};

/* The struct must not move afterwards. */
void stacks_init(struct stacks *stacks);

/* A frame's number lasts as long as the stacks. */
uint32_t stacks_frame(struct stacks *stacks, const char *name, const char *module, uint64_t vaddr);
/* A frame such as `[cut]`, which is its own module. */
uint32_t stacks_mark(struct stacks *stacks, const char *name);
/* A task's number lasts until the next reset. */
uint32_t stacks_task(struct stacks *stacks, int pid, int tid, const char *process_name,
		     const char *thread_name);

/* `frames` begins with the function that was running. */
void stacks_count(struct stacks *stacks, uint32_t task, const uint32_t *frames, size_t depth,
		  uint64_t weight);
/* Time off the CPU. The first frame is the reason's. */
void stacks_count_wait(struct stacks *stacks, uint32_t task, const uint32_t *frames, size_t depth,
		       uint64_t off_cpu_ns);
/* The tree's metrics are `samples`, `weight_name`, and with `has_waits`, `off-cpu-ns`. */
void stacks_export(const struct stacks *stacks, const char *weight_name, struct profile_tree *tree);

void stacks_reset(struct stacks *stacks);
void stacks_free(struct stacks *stacks);
