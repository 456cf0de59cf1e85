#include "run/inspect.h"

#include <errno.h>
#include <stdlib.h>

#include "core/log.h"
#include "engine/uprobe/members.h"

void inspect_tracer(struct follower *follower, int pid, const struct procfs *procfs)
{
	struct notes *warnings = &follower->selection->warnings;

	if (follower->has_seen_tracer || !procfs_is_traced(procfs))
		return;
	follower->has_seen_tracer = true;
	notes_add(warnings,
		  "process %d is being traced, as by a debugger or strace: each stop counts as "
		  "part of the call that it is in; a breakpoint on a probed instruction, or gdb's "
		  "`catch load`, may not stop it, and either tool's leaving removes the other's, "
		  "so calls may be missing; use one tool at a time",
		  pid);
	/* Said at once too, while there is still time to stop. */
	log_warning("%s", warnings->lines[warnings->count - 1]);
}

static void forget_ended(struct follower *follower)
{
	size_t count;
	int *pids = collector_members(follower->collector, &count);
	struct procfs procfs;

	for (size_t i = 0; i < count; i++) {
		int error = procfs_open(pids[i], &procfs);

		if (!error)
			procfs_close(&procfs);
		else if (error == -ESRCH || error == -ENOENT)
			collector_unfollow(follower->collector, pids[i]);
	}
	free(pids);
}

void inspect_targets(struct follower *follower)
{
	const struct scope *scope = follower->scope;
	struct skipped_hooks skipped = collector_skipped_hooks(follower->collector);
	struct procfs procfs;

	for (size_t i = 0; !follower->has_seen_tracer && i < scope->count; i++) {
		if (scope->targets[i].has_ended || procfs_open(scope->pids[i], &procfs))
			continue;
		inspect_tracer(follower, scope->pids[i], &procfs);
		procfs_close(&procfs);
	}
	if (skipped.exits != follower->skipped_exits)
		forget_ended(follower);
	follower->skipped_exits = skipped.exits;
	if ((skipped.forks && follower->children) || (skipped.execs && scope->launched))
		notes_add(
			&follower->selection->warnings,
			"the kernel skipped pmbpf's hook at a fork or an exec on this machine; if "
			"that was the target's, the new process's calls may be missing");
}
