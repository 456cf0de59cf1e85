/* Which processes are measured, beyond those that collector_follow() names. */
#pragma once

#include "engine/uprobe/collector.h"

/* Measures each process that is seen in the cgroup of that name and parent, or below it. */
void collector_follow_cgroup(struct collector *collector, uint64_t parent_id, const char *name);
bool collector_is_following(const struct collector *collector, int pid);

/* Names the code that a process has got unseen, which keeps uretprobes out of it; else 0. */
uint64_t collector_code_change(const struct collector *collector, int pid);
/* The probes now suit all that the process has had since that name was read. */
void collector_permit(struct collector *collector, int pid, uint64_t code_change);

/* The processes that are measured now. The caller frees them. */
int *collector_members(const struct collector *collector, size_t *count);

/* How often the kernel did not run a hook, for any process: see thread_of() in bpf/. */
struct skipped_hooks {
	uint64_t forks, execs, exits;
};

struct skipped_hooks collector_skipped_hooks(const struct collector *collector);

/* It starts zeroed. */
struct member_clocks {
	struct process_clock *items; /* by rising pid */
	size_t count;
};

/* The CPU time that those processes have used since the last call; -1 if none is left. */
double members_take_cpu_ns(struct member_clocks *last, const struct collector *collector);
void members_free_clocks(struct member_clocks *clocks);
