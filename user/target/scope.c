#include "target/scope.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"
#include "target/witness.h"

static int watch_targets(struct scope *scope)
{
	scope->fd = epoll_create1(EPOLL_CLOEXEC);
	for (size_t i = 0; i < scope->count; i++) {
		struct epoll_event event = { EPOLLIN | EPOLLONESHOT,
					     { .ptr = &scope->targets[i] } };

		scope->pids[i] = scope->targets[i].pid;
		if (epoll_ctl(scope->fd, EPOLL_CTL_ADD, scope->targets[i].pidfd, &event))
			return log_error(errno, "cannot watch process %d: %s", scope->pids[i],
					 strerror(errno));
	}
	return 0;
}

int scope_open(const struct scope_options *options, const struct launch_environment *environment,
	       struct scope *scope)
{
	size_t count = options->command ? 1 : options->pid_count;
	int error = 0;

	*scope = (struct scope){ .targets = alloc_zeroed(count, sizeof(struct target)),
				 .pids = alloc_zeroed(count, sizeof(int)),
				 .file = options->file,
				 .fd = -1 };
	if (options->cgroup)
		return cgroup_find(options->cgroup, options->may_wait, &scope->cgroup);
	if (options->command) {
		scope->launched = &scope->targets[scope->count++];
		error = target_launch(options->command, environment, scope->launched);
	}
	for (size_t i = 0; !error && !options->command && i < count; i++) {
		size_t first = 0;

		/* A process that is named twice would have each call counted twice. */
		while (options->pids[first] != options->pids[i])
			first++;
		if (first == i)
			error = target_attach(options->pids[i], &scope->targets[scope->count++]);
	}
	return error ? error : watch_targets(scope);
}

void scope_close(struct scope *scope)
{
	for (size_t i = 0; i < scope->count; i++)
		target_close(&scope->targets[i]);
	if (scope->fd >= 0)
		close(scope->fd);
	witness_close(scope->witness);
	cgroup_free(&scope->cgroup);
	free(scope->targets);
	free(scope->pids);
}

int *scope_processes(const struct scope *scope, size_t *count)
{
	int *pids = NULL;

	if (scope->cgroup.path)
		return cgroup_members(scope->cgroup.path, count);
	*count = 0;
	for (size_t i = 0; i < scope->count; i++) {
		if (!scope->targets[i].has_ended)
			*ARRAY_APPEND(pids, *count) = scope->pids[i];
	}
	return pids;
}

void scope_reap(struct scope *scope)
{
	for (struct epoll_event event; epoll_wait(scope->fd, &event, 1, 0) == 1;)
		target_reap(event.data.ptr);
}

bool scope_has_ended(const struct scope *scope)
{
	for (size_t i = 0; i < scope->count; i++) {
		if (!scope->targets[i].has_ended)
			return false;
	}
	return scope->count;
}

/* False unless all the targets live. */
static bool read_cpu_time(const struct scope *scope, uint64_t *cpu_ns)
{
	*cpu_ns = 0;
	for (size_t i = 0; i < scope->count; i++) {
		struct timespec used;
		clockid_t clock;

		if (scope->targets[i].has_ended || clock_getcpuclockid(scope->pids[i], &clock) ||
		    clock_gettime(clock, &used))
			return false;
		*cpu_ns += (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
	}
	return true;
}

void scope_start_cpu_time(struct scope *scope)
{
	scope->has_cpu_time = !scope->launched && read_cpu_time(scope, &scope->start_cpu_ns);
}

void scope_describe(const struct scope *scope, struct profile *profile)
{
	profile->cgroup = alloc_string(scope->cgroup.path);
	if (!scope->count)
		return;
	const struct target *first = scope->targets;
	uint64_t cpu_ns = 0;

	profile->has_cpu_ns = scope->has_cpu_time && read_cpu_time(scope, &cpu_ns) &&
			      cpu_ns >= scope->start_cpu_ns;
	profile->cpu_ns = profile->has_cpu_ns ? cpu_ns - scope->start_cpu_ns : 0;
	profile->is_launched = scope->launched;
	profile->pid = first->pid;
	profile->has_exit_status = scope->launched && first->has_ended;
	profile->exit_status = first->exit_status;
	for (size_t i = 0; i < first->command_count; i++)
		*ARRAY_APPEND(profile->command, profile->command_count) =
			alloc_string(first->command[i]);
	for (size_t i = 0; scope->count > 1 && i < scope->count; i++)
		*ARRAY_APPEND(profile->pids, profile->pid_count) = scope->pids[i];
}
