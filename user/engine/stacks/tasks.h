/* The sampled processes and threads as they were at the record in hand: names, and mapped code. */
#pragma once

#include "engine/stacks/binaries.h"
#include "engine/stacks/cmdline.h"
#include "engine/stacks/jit.h"

#define TASK_NAME_BYTES 16

struct sampled_process {
	struct key key;
	bool is_gone;
	int pid, parent_pid;
	char name[TASK_NAME_BYTES];
	struct cmdline cmdline;
	struct jit *jit;    /* NULL without generated code or a known runtime */
	struct area *areas; /* by rising address */
	size_t area_count;
	bool is_in_exec;  /* its registers are still those of the former program */
	uint64_t read_ns; /* when /proc was last asked */
};

/* Set `binaries.stacks`, and zero the rest. */
struct tasks {
	struct binaries binaries;
	struct map processes, threads;
	struct jits jits;
	uint64_t record_ns; /* the monotonic time of the record in hand; 0 for now */
};

/* One that no record has announced is looked up in /proc. Valid until the next sweep. */
struct sampled_process *tasks_process(struct tasks *tasks, int pid);
bool tasks_know(const struct tasks *tasks, int pid);
/* NULL where it has no code. */
const struct place *tasks_place(struct tasks *tasks, struct sampled_process *process,
				uint64_t address);
/* Call it before a sample's generated frames are asked for. */
void tasks_begin_sample(struct tasks *tasks, struct sampled_process *process);
/* The frame of an address whose place `is_generated`. */
uint32_t tasks_generated_frame(struct tasks *tasks, struct sampled_process *process,
			       uint64_t address);
/* Asks /proc again, for mappings that no record told of; false if that was done lately. */
bool tasks_refresh(struct tasks *tasks, struct sampled_process *process);

void tasks_fork(struct tasks *tasks, int pid, int tid, int parent_pid, int parent_tid);
void tasks_rename(struct tasks *tasks, int pid, int tid, const char *name, bool is_exec);
void tasks_map(struct tasks *tasks, int pid, const struct mapping *mapping);

/* The thread's number in the stacks. */
uint32_t tasks_number(struct tasks *tasks, int pid, int tid);
/*
 * A thread that starts while events are being opened may inherit one, and get its own too. On each
 * CPU, only the event that sampled it first counts.
 */
bool tasks_is_second_event(struct tasks *tasks, int tid, size_t cpu, uint64_t event_id);

/* Fills the profile's sampled trees and listings, and warns of what their names and lines lack. */
void tasks_export(struct tasks *tasks, const char *weight_name, struct profile *profile);

/* For when the stacks were reset. */
void tasks_forget_numbers(struct tasks *tasks);
/* Forgets those that had ended by the sweep before. Drain the records between two sweeps. */
void tasks_sweep(struct tasks *tasks);
void tasks_free(struct tasks *tasks);
