/*
 * The processes that are measured. With the tracker's BPF programs, the kernel keeps the list and
 * sends notices. Without them, it is a set of pidfds, and children are added by hand.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tracker_maps.h"

struct members_options {
	bool children, tells_of_children, has_multi_links;
	uint64_t hold_limit_ns; /* 0 to do without BPF */
};

struct members {
	struct tracker_state *state;
	int fd;           /* readable when there are notices */
	int hook_program; /* the descriptor of the one that holds a thread; -1 without BPF */

	struct tracker_bpf *bpf;
	struct btf *kernel_types; /* kept for an engine */
	struct ring_buffer *ring;
	struct notice *notices;
	size_t notice_count;
	struct map *pidfds;
};

int members_open(const struct members_options *options, struct members **members);
/* The kernel follows forks, execs and exits from here on. */
int members_start(struct members *members);
/* Call it before an engine closes: to take out the earlier of two hooks waits for a grace period.
 */
void members_stop(struct members *members);
void members_close(struct members *members);
/* Gives an engine's object, before its load, the maps of bpf/processes.h and its kernel types. */
struct bpf_object;
struct btf_subset;
int members_share(struct members *members, struct bpf_object *object,
		  const struct btf_subset *types);

/* Measures a process: from its next exec, or from now, and then see members_permit(). */
int members_add(struct members *members, int pid, bool from_exec);
/* Measures each process that is seen in the cgroup of that name and parent, or below it. */
void members_add_cgroup(struct members *members, uint64_t parent_id, const char *name);
void members_remove(struct members *members, int pid);
bool members_has(const struct members *members, int pid);
/* The caller frees them. */
int *members_list(const struct members *members, size_t *count);

/* Names the code that a process has got unseen, which keeps uretprobes out of it; else 0. */
uint64_t members_code_change(const struct members *members, int pid);
/* The probes now suit all that the process has had since that name was read. */
void members_permit(struct members *members, int pid, uint64_t code_change);

/* The caller frees the array, and releases each notice once it has acted on it. */
struct notice *members_notices(struct members *members, size_t *count);
void members_release(struct members *members, const struct notice *notice);

/* How often the kernel did not run a program, for any process: see thread_of() in bpf/. */
struct skipped_programs {
	uint64_t forks, execs, exits;
};

struct skipped_programs members_skipped(const struct members *members);
