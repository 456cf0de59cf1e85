#include "target/rescan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/log.h"
#include "core/system.h"
#include "target/loader.h"

#define POLL_INTERVAL_NS (250 * NS_PER_MS)

void rescan_later(struct tracker *tracker)
{
	tracker->poll_at_ns = tracker->now_ns + POLL_INTERVAL_NS;
}

void rescan_warn_of_filter(struct tracker *tracker)
{
	if (tracker->modules.facts.is_unfiltered)
		notes_add(&tracker->warnings,
			  "%s, the probes have no pid filter: other processes that map the probed "
			  "files are not counted, but are slowed by them too",
			  tracker->scope->cgroup.path ? "with --cgroup"
			  : tracker->options.children ? "with --children"
						      : "as the target's first thread has exited");
}

static void set_filter(struct tracker *tracker, bool is_filtered)
{
	tracker->filter.count = is_filtered ? tracker->scope->count : 0;
	tracker->has_hooks =
		(is_filtered || tracker->options.children || tracker->options.patches) &&
		!tracker->modules.facts.is_unhooked;
	tracker->modules.facts.is_unfiltered = !is_filtered;
	tracker->modules.changes++;
	if (!tracker->options.patches)
		rescan_warn_of_filter(tracker);
}

int rescan_drop_filter(struct tracker *tracker)
{
	if (tracker->modules.facts.is_unfiltered)
		return 0;
	set_filter(tracker, false);
	rescan_later(tracker);
	int error = rescan_announce(tracker, NULL, false);
	return error ? error
		     : tracker_tell(tracker, (struct process_event){ .type = PROCESS_FILTER });
}

int rescan_mend_filter(struct tracker *tracker)
{
	bool must_filter_again = tracker->must_filter_again;

	tracker->must_filter_again = false;
	if (tracker->headless.count)
		return rescan_drop_filter(tracker);
	if (!must_filter_again)
		return 0;
	set_filter(tracker, true);
	int error = tracker_tell(tracker, (struct process_event){ .type = PROCESS_FILTER });
	return error ? error : hooks_renew(&tracker->hooks);
}

static int update_hooks(struct tracker *tracker)
{
	const struct modules *modules = &tracker->modules;

	if (!tracker->members || (!tracker->has_hooks && !tracker->hooks.are_given_up) ||
	    (modules->changes == tracker->hooked_changes &&
	     modules->arrivals == tracker->hooked_arrivals))
		return 0;
	tracker->hooked_changes = modules->changes;
	tracker->hooked_arrivals = modules->arrivals;
	return hooks_set(&tracker->hooks,
			 !tracker_filter_lingers(tracker) && !modules->facts.is_unfiltered);
}

static int announce(struct tracker *tracker, struct process_event event)
{
	event.type = PROCESS_CODE;
	int error = tracker_tell(tracker, event) ?: update_hooks(tracker);

	event.type = PROCESS_HOOKS;
	return error || !tracker->options.patches ? error : tracker_tell(tracker, event);
}

int rescan_announce(struct tracker *tracker, const struct procfs *procfs, bool is_late)
{
	return announce(tracker, (struct process_event){ .pid = procfs ? procfs->pid : 0,
							 .procfs = procfs,
							 .is_late = is_late });
}

void rescan_tracer(struct tracker *tracker, int pid, const struct procfs *procfs)
{
	struct notes *warnings = &tracker->warnings;

	if (tracker->has_seen_tracer || !procfs_is_traced(procfs))
		return;
	tracker->has_seen_tracer = true;
	notes_add(warnings,
		  "process %d is being traced, as by a debugger or strace: each stop counts as "
		  "part of the call that it is in; a breakpoint on a probed instruction, or gdb's "
		  "`catch load`, may not stop it, and either tool's leaving removes the other's, "
		  "so calls may be missing; use one tool at a time",
		  pid);
	/* Said at once too, while there is still time to stop. */
	log_warning("%s", warnings->lines[warnings->count - 1]);
}

static int scan(struct tracker *tracker, const struct procfs *procfs, bool is_late)
{
	modules_scan(&tracker->modules, procfs,
		     !tracker->options.children && tracker->scope->count == 1, &tracker->warnings);
	modules_mark_unstarted(&tracker->modules, false);
	return rescan_announce(tracker, procfs, is_late);
}

int rescan_process(struct tracker *tracker, int pid, bool is_late)
{
	uint64_t code_change = members_code_change(tracker->members, pid);
	uint64_t arrivals = tracker->modules.arrivals;
	struct procfs procfs;
	int error = procfs_open(pid, &procfs);

	if (error == -ESRCH || error == -ENOENT)
		return 0;
	if (error) {
		modules_mark_unreadable(&tracker->modules);
		return rescan_announce(tracker, NULL, is_late);
	}
	tracker->exec_is_unseen = false;
	rescan_tracer(tracker, pid, &procfs);
	error = scan(tracker, &procfs, is_late);
	/* It is not held, and its loader may have got a hook only now. */
	if (!error && code_change && tracker->modules.arrivals != arrivals)
		error = scan(tracker, &procfs, is_late);
	procfs_close(&procfs);
	if (!error && code_change)
		members_permit(tracker->members, pid, code_change);
	return error;
}

int rescan_new_program(struct tracker *tracker, int pid)
{
	struct procfs procfs;

	if (procfs_open(pid, &procfs))
		return 0;
	modules_scan(&tracker->modules, &procfs, false, &tracker->warnings);
	procfs_close(&procfs);
	/* Nothing is relocated yet, so there is nothing to learn from its memory. */
	return announce(tracker, (struct process_event){ .pid = pid });
}

int rescan_members(struct tracker *tracker, bool is_late)
{
	size_t count;
	int *pids = members_list(tracker->members, &count), error = 0;

	for (size_t i = 0; !error && i < count; i++)
		error = rescan_process(tracker, pids[i], is_late);
	free(pids);
	return error;
}

/* Node has a mover, which runs only if this option says so. */
static bool asks_for_large_pages(const char *options)
{
	const char *option = options ? strstr(options, "--use-largepages") : NULL;

	return option && !strstr(option, "largepages=off");
}

/* A program that is started through its loader still comes first among the modules. */
static int predict_loaded(struct modules *modules, const struct target *launched)
{
	const char *program = loader_program(launched->command, launched->command_count);

	if (launched->command_count < 2 || !loader_is(launched->path))
		return 0;
	modules->has_unpredicted = program != launched->command[1];
	return program ? modules_predict(modules, program) : 0;
}

static int predict(struct tracker *tracker, struct target *launched)
{
	struct plan_options *facts = &tracker->modules.facts;
	const char *tunables = getenv("GLIBC_TUNABLES");
	int error = predict_loaded(&tracker->modules, launched)
			    ?: modules_predict(&tracker->modules, launched->path);

	facts->has_shadow_stack |= tunables && strstr(tunables, "SHSTK");
	facts->expects_move = asks_for_large_pages(getenv("NODE_OPTIONS"));
	for (size_t i = 0; i < launched->command_count; i++)
		facts->expects_move |= asks_for_large_pages(launched->command[i]);
	/* A script whose interpreter is missing is a command that was not found. */
	if (error == -ENOENT)
		launched->exit_status = EXIT_NOT_FOUND;
	return error ? error : rescan_announce(tracker, NULL, false);
}

static int scan_first(struct tracker *tracker, int pid)
{
	struct plan_options *facts = &tracker->modules.facts;
	struct procfs procfs;
	int error = procfs_open(pid, &procfs);
	bool is_denied = error == -EACCES || error == -EPERM;

	/* A service's processes come and go. */
	if (error && tracker->scope->cgroup.path && !is_denied)
		return 0;
	if (error)
		return log_error(-error, "cannot look into process %d through /proc: %s%s", pid,
				 strerror(-error),
				 is_denied ? "; run pmbpf as root, or add CAP_SYS_PTRACE" : "");
	facts->is_under_seccomp |= procfs_is_under_seccomp(&procfs);
	facts->is_traced |= procfs_is_traced(&procfs);
	facts->has_shadow_stack |= procfs_has_shadow_stack(&procfs);
	if (procfs.first_thread_is_gone && !tracker->options.children)
		marks_set(&tracker->headless, pid, tracker->now_ns);
	if (tracker->scope->launched) {
		error = predict(tracker, tracker->scope->launched);
	} else {
		modules_scan(&tracker->modules, &procfs, false, &tracker->warnings);
		modules_mark_started(&tracker->modules);
		error = rescan_announce(tracker, &procfs, false);
	}
	procfs_close(&procfs);
	return error;
}

int rescan_preview(const struct scope *scope, struct modules *modules)
{
	struct notes ignored = { 0 };
	struct procfs procfs;
	size_t count;

	if (scope->launched)
		return predict_loaded(modules, scope->launched)
			       ?: modules_predict(modules, scope->launched->path);

	int *pids = scope_processes(scope, &count);

	for (size_t i = 0; i < count; i++) {
		if (procfs_open(pids[i], &procfs)) {
			modules_mark_unreadable(modules);
			continue;
		}
		modules_scan(modules, &procfs, false, &ignored);
		procfs_close(&procfs);
	}
	notes_free(&ignored);
	free(pids);
	return 0;
}

int rescan_scope(struct tracker *tracker)
{
	const struct scope *scope = tracker->scope;
	size_t count;
	int *pids = scope_processes(scope, &count);

	tracker->modules.symbol_files = tracker->options.symbol_files;
	int error = scope->file ? modules_predict(&tracker->modules, scope->file) : 0;

	if (!error && scope->file)
		error = rescan_announce(tracker, NULL, false);
	/* systemd gives many services a filter, and the next process is not there to be asked. */
	tracker->modules.facts.is_under_seccomp = scope->cgroup.path && !count;
	for (size_t i = 0; !error && i < count; i++)
		error = scan_first(tracker, pids[i]);
	set_filter(tracker, !tracker->options.children && !tracker->headless.count);
	free(pids);
	return error;
}
