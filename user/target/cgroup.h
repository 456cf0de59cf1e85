/* A service, as a cgroup that is known by its path: systemd makes it anew at each restart. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cgroup {
	char *path;       /* absolute, in the cgroup2 file system */
	const char *name; /* the end of `path` */
	uint64_t parent_id;
};

/* Takes an absolute path, or one from the root of the cgroups. With `may_wait`, only its parent has
 * to exist. */
int cgroup_find(const char *typed, bool may_wait, struct cgroup *cgroup);
void cgroup_free(struct cgroup *cgroup);

/* The processes in it and below it, but for pmbpf. The caller frees them. */
int *cgroup_members(const char *path, size_t *count);
