/* Which processes are measured, beyond those that collector_follow() names. */
#pragma once

#include "collect/collector.h"

/* Measures each process that is seen in the cgroup of that name and parent, or below it. */
void collector_follow_cgroup(struct collector *collector, uint64_t parent_id, const char *name);
bool collector_is_following(const struct collector *collector, int pid);
/* The processes that are measured now. The caller frees them. */
int *collector_members(const struct collector *collector, size_t *count);
