/* Which processes are measured, beyond those that collector_follow() names. */
#pragma once

#include "collect/collector.h"

/* Measures each process that is seen in the cgroup of that name and parent, or below it. */
void collector_follow_cgroup(struct collector *collector, uint64_t parent_id, const char *name);
bool collector_is_following(const struct collector *collector, int pid);
/* The processes that are measured now. The caller frees them. */
int *collector_members(const struct collector *collector, size_t *count);

/* It starts zeroed. */
struct member_clocks {
	struct process_clock *items; /* by rising pid */
	size_t count;
};

/* The CPU time that those processes have used since the last call; -1 if none is left. */
double members_take_cpu_ns(struct member_clocks *last, const struct collector *collector);
void members_free_clocks(struct member_clocks *clocks);
