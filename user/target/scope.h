/* All that one run measures: a launched program, running processes, a cgroup, or the machine. */
#pragma once

#include "core/profile.h"
#include "target/cgroup.h"
#include "target/target.h"

/* With nothing set, it asks for the whole machine. */
struct scope_options {
	char *const *command;
	int *pids;
	size_t pid_count;
	const char *cgroup;
	const char *file; /* to be read, and not run */
	bool may_wait;    /* for a cgroup that does not exist yet */
};

struct scope {
	struct target *targets;
	int *pids; /* the targets' */
	size_t count;
	struct target *launched; /* the one target, if pmbpf starts it; else NULL */
	struct cgroup cgroup;    /* its path is NULL if there is none */
	const char *file;
	struct witness *witness; /* or NULL; it outlasts the tracker, as the program may */
	int fd;                  /* readable when a target has ended */
	bool has_cpu_time;
	uint64_t start_cpu_ns;
};

/* Call scope_close() even if it fails. A launched program waits for target_start(). */
int scope_open(const struct scope_options *options, const struct launch_environment *environment,
	       struct scope *scope);
void scope_close(struct scope *scope);

/* The targets that live, or the cgroup's processes. The caller frees them. */
int *scope_processes(const struct scope *scope, size_t *count);
/* Call it when `fd` is readable. */
void scope_reap(struct scope *scope);
/* A cgroup never has, nor has the machine. */
bool scope_has_ended(const struct scope *scope);
/* From now on, scope_describe() gives the CPU time of the processes that were attached to. */
void scope_start_cpu_time(struct scope *scope);
void scope_describe(const struct scope *scope, struct profile *profile);
