/* The distinct stacks, and how many samples each has had. */
#pragma once

#include "core/lookup.h"
#include "profile/tree.h"

/* Paths that tell addresses apart have this much room again, so they never crowd out a function. */
#define STACKS_MAX_PATHS 500000
#define STACKS_MAX_ADDRESSES 500000
/*
 * Past this many, new threads are told apart by their names and command lines only. Past
 * STACKS_MAX_CMDLINES such groups, by their names; and after this many of those, not at all.
 */
#define STACKS_MAX_TASKS 2000
#define STACKS_MAX_CMDLINES 20000

struct stacks {
	/* Set these after stacks_init(). */
	bool keeps_lines, keeps_listings, saves_listings, has_waits;
	bool names_at_once; /* names are read from `frames` right after the unwinding */

	struct profile_tree frames, tasks; /* each holds only those */
	struct tree_builder frame_builder, task_builder;
	struct frame_owner *owners; /* one for each frame */
	struct name_index texts;    /* of the frames' lines */
	size_t address_count, dumped_frame_count;
	bool lacks_addresses; /* there was no room for one */

	struct map by_key, pools;
	struct map pids; /* of the tasks that are not pooled */
	size_t function_path_count, address_path_count;
	uint64_t samples;
	uint64_t shortened; /* samples that kept only their last function, for lack of room */
	uint64_t coarsened; /* samples that lost some of their addresses, likewise */
	bool has_pooled_tasks, lacks_cmdlines;
};

/* The struct must not move afterwards. */
void stacks_init(struct stacks *stacks);

/* A frame's number lasts as long as the stacks, and so does its name. */
uint32_t stacks_frame(struct stacks *stacks, const char *name, const char *module, uint64_t vaddr);
/* A frame such as `[cut]`, which is its own module. */
uint32_t stacks_mark(struct stacks *stacks, const char *name);
/* A new frame, for one address in the function's frame; or that frame, if there is no room. */
uint32_t stacks_address(struct stacks *stacks, uint32_t function, uint64_t instruction_vaddr);
/* These two take an address's frame. The lines are copied. */
void stacks_set_lines(struct stacks *stacks, uint32_t frame, const struct profile_line *lines,
		      size_t count);
void stacks_set_function(struct stacks *stacks, uint32_t frame, uint32_t function);
/* A task's number lasts until the next reset. */
uint32_t stacks_task(struct stacks *stacks, const struct profile_task *task);

/* `frames` begins with the function that was running. */
void stacks_count(struct stacks *stacks, uint32_t task, const uint32_t *frames, size_t depth,
		  uint64_t weight);
/* Time off the CPU. The first frame is the reason's. */
void stacks_count_wait(struct stacks *stacks, uint32_t task, const uint32_t *frames, size_t depth,
		       uint64_t off_cpu_ns);

/*
 * Call it before a dump's exports. An interval is the difference of two dumps, so an address keeps
 * the function that a dump has shown for it. The last dump is shown whole, and puts that right.
 */
void stacks_begin_dump(struct stacks *stacks, bool is_final);
/* By function. The metrics are `samples`, `weight_name`, and with `has_waits`, `off-cpu-ns`. */
void stacks_export(const struct stacks *stacks, const char *weight_name, struct profile_tree *tree);
void stacks_export_addresses(const struct stacks *stacks, const char *weight_name,
			     struct profile_tree *tree);

void stacks_reset(struct stacks *stacks);
void stacks_free(struct stacks *stacks);
