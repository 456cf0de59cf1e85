#include "run/survey.h"

#include <errno.h>
#include <stdlib.h>

#include "core/log.h"
#include "engine/uprobe/members.h"
#include "run/hooks.h"
#include "run/inspect.h"

int survey_set_hooks(struct follower *follower)
{
	struct hook_needs needs = {
		.exec = follower->children,
		.thread_exit =
			!follower->filter_may_linger && !follower->selection->options.is_unfiltered,
	};

	if (follower->has_no_hooks)
		return 0;
	return hooks_set(follower->collector, follower->selection, needs);
}

int survey_replan(struct follower *follower)
{
	struct selection *selection = follower->selection;
	struct plan plan;

	selection_plan(selection, &plan);
	log_debug("planned again: %zu probes for %zu functions", plan.count, selection->row_count);
	int error = collector_apply(follower->collector, &plan, &selection->warnings);
	free(plan.sites);
	if (!error && plan.withholds)
		error = collector_withdraw(follower->collector);
	return error ? error : survey_set_hooks(follower);
}

int survey_update(struct follower *follower, bool has_learned)
{
	struct selection *selection = follower->selection;
	bool has_changed = selection->modules.has_changed;

	selection->modules.has_changed = false;
	if (has_learned || (has_changed && selection_needs_plan(selection)))
		return survey_replan(follower);
	return has_changed ? survey_set_hooks(follower) : 0;
}

static int scan(struct follower *follower, const struct procfs *procfs, bool *has_changed)
{
	struct selection *selection = follower->selection;

	modules_scan(&selection->modules, procfs,
		     !follower->children && follower->scope->count == 1, &selection->warnings);
	*has_changed = selection->modules.has_changed;
	int error = selection_match(selection, NULL);
	bool has_learned = selection_resolve_ifuncs(selection, procfs);

	has_learned |= selection_mark_unstarted(selection, false) || selection->modules.has_moved;
	return error ? error : survey_update(follower, has_learned);
}

int survey_process(struct follower *follower, int pid)
{
	uint64_t code_change = collector_code_change(follower->collector, pid);
	struct procfs procfs;
	bool has_changed;
	int error = procfs_open(pid, &procfs);

	if (error == -ESRCH || error == -ENOENT)
		return 0;
	if (error) {
		modules_mark_unreadable(&follower->selection->modules);
		return survey_update(follower, false);
	}
	follower->exec_is_unseen = false;
	inspect_tracer(follower, pid, &procfs);
	error = scan(follower, &procfs, &has_changed);
	/* It is not held, and its loader may have got a hook only now. */
	if (!error && code_change && has_changed)
		error = scan(follower, &procfs, &has_changed);
	procfs_close(&procfs);
	if (!error && code_change)
		collector_permit(follower->collector, pid, code_change);
	return error;
}

int survey_members(struct follower *follower)
{
	size_t count;
	int *pids = collector_members(follower->collector, &count), error = 0;

	for (size_t i = 0; !error && i < count; i++)
		error = survey_process(follower, pids[i]);
	free(pids);
	return error;
}

/* Begins to measure a running process, unless it is measured already. */
static int admit(struct follower *follower, int pid)
{
	struct procfs procfs;

	if (collector_is_following(follower->collector, pid))
		return 0;
	int error = collector_follow(follower->collector, pid, false);
	if (error)
		return error;
	if (procfs_open(pid, &procfs)) {
		collector_unfollow(follower->collector, pid);
		return 0;
	}
	procfs_close(&procfs);
	return survey_process(follower, pid);
}

/* Frees `pids`. */
static int admit_all(struct follower *follower, int *pids, size_t count)
{
	int error = 0;

	for (size_t i = 0; !error && i < count; i++)
		error = admit(follower, pids[i]);
	free(pids);
	return error;
}

int survey_scope(struct follower *follower)
{
	size_t count;
	int *pids = scope_processes(follower->scope, &count);

	return admit_all(follower, pids, count);
}

int survey_catch_up(struct follower *follower)
{
	const struct scope *scope = follower->scope;
	int error = survey_scope(follower);

	for (size_t i = 0; !error && i < scope->count; i++) {
		size_t count;
		int *descendants = procfs_descendants(scope->pids[i], &count);

		for (size_t j = 0; j < count; j++)
			follower->earlier_children +=
				!collector_is_following(follower->collector, descendants[j]);
		error = admit_all(follower, descendants, follower->children ? count : 0);
	}
	return error;
}
