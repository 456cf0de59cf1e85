#include "run/follow.h"

#include <limits.h>
#include <stdlib.h>

#include "core/log.h"
#include "core/system.h"
#include "engine/uprobe/members.h"
#include "run/hooks.h"
#include "run/inspect.h"
#include "run/survey.h"

/* After an exec that no hook saw, the loader gets this long to map the libraries. */
#define RESCAN_AFTER_EXEC_NS (20 * NS_PER_MS)
/* Most children exec within this time, which takes their probes away. */
#define SWEEP_AFTER_FORK_NS (100 * NS_PER_MS)
#define SWEEP_DURATION_NS NS_PER_SECOND
#define POLL_INTERVAL_NS (250 * NS_PER_MS)
#define EXEC_DURATION_NS (2 * NS_PER_SECOND)

static void say_unfiltered(struct follower *follower)
{
	notes_add(&follower->selection->warnings,
		  "%s, the probes have no pid filter: other processes that map the probed files "
		  "are not counted, but take the traps too",
		  follower->scope->cgroup.path ? "with --cgroup"
		  : follower->children         ? "with --children"
					       : "as the target's first thread has exited");
}

static void poll_soon(struct follower *follower)
{
	follower->poll_at_ns = monotonic_ns() + POLL_INTERVAL_NS;
}

void follow_set_hooked(struct follower *follower, bool is_hooked)
{
	follower->has_no_hooks = !is_hooked;
	follower->selection->options.cannot_decline_uretprobe =
		!is_hooked || !follower->has_sessions;
}

static int set_filter(struct follower *follower)
{
	const struct scope *scope = follower->scope;

	return collector_filter(follower->collector, scope->pids,
				follower->selection->options.is_unfiltered ? 0 : scope->count);
}

/* The kernel's pid filter compares with the first thread's memory, which that thread gives up. */
static int drop_filter(struct follower *follower)
{
	struct plan_options *options = &follower->selection->options;

	if (options->is_unfiltered)
		return 0;
	options->is_unfiltered = true;
	follow_set_hooked(follower, false);
	say_unfiltered(follower);
	poll_soon(follower);
	int error = survey_replan(follower);
	return error ? error : set_filter(follower);
}

/* Call it before attaching anything. */
static int mend_filter(struct follower *follower)
{
	bool must_filter_again = follower->must_filter_again;

	follower->must_filter_again = false;
	if (follower->headless.count)
		return drop_filter(follower);
	if (!must_filter_again)
		return 0;
	follower->selection->options.is_unfiltered = false;
	follow_set_hooked(follower, true);
	return set_filter(follower);
}

static int on_modules_changed(struct follower *follower, const struct notice *notice)
{
	int error = mend_filter(follower);

	return error ? error : survey_process(follower, (int)notice->pid);
}

/* A static program gets its probes now; any other when its loader has mapped the libraries. */
static int prepare_program(struct follower *follower, const struct procfs *procfs,
			   struct module *program)
{
	struct selection *selection = follower->selection;
	const char *interpreter = image_info(program->code->image)->interpreter;

	if (interpreter) {
		struct module *loader =
			modules_open_program(&selection->modules, procfs, interpreter);

		return loader ? hooks_set_in_loader(follower->collector, selection, loader->code)
			      : 0;
	}
	modules_mark_present(&selection->modules, program);
	int error = selection_match(selection, NULL);
	return error ? error : survey_update(follower, false);
}

static int before_exec(struct follower *follower, const struct notice *notice)
{
	char path[PATH_MAX] = "";
	struct procfs procfs;
	int error = 0;

	if (procfs_open((int)notice->pid, &procfs))
		return 0;
	procfs_read(&procfs, notice->value, path, sizeof(path) - 1);
	struct module *program = modules_open_program(&follower->selection->modules, &procfs, path);
	if (program && selection_mark_unstarted(follower->selection, true))
		error = survey_replan(follower);
	if (!error && program)
		error = prepare_program(follower, &procfs, program);
	/* The filter will die with the first thread, so the new program's start is hooked without.
	 */
	if (!error && program && notice->tid != notice->pid && !follower->children)
		error = collector_hook(follower->collector, program->code->image,
				       image_info(program->code->image)->entry_vaddr, NOTICE_START,
				       true);
	/* Nothing tells of an exec that fails. */
	while (marks_take_due(&follower->announced, monotonic_ns()))
		continue;
	if (program)
		marks_set(&follower->announced, (int)notice->pid,
			  monotonic_ns() + EXEC_DURATION_NS);
	procfs_close(&procfs);
	return error;
}

static int after_exec(struct follower *follower, const struct notice *notice)
{
	int pid = (int)notice->pid;
	bool has_new_first_thread = notice->value && !follower->children;

	marks_take(&follower->headless, pid);
	follower->must_filter_again |= has_new_first_thread;
	if (marks_take(&follower->announced, pid) > monotonic_ns() || follower->is_suspended)
		return 0;
	follower->exec_is_unseen = true;
	marks_set(&follower->rescans, pid, monotonic_ns() + RESCAN_AFTER_EXEC_NS);
	if (has_new_first_thread)
		notes_add(&follower->selection->warnings,
			  "a thread ran another program unannounced, so its first calls may be "
			  "missing");
	return mend_filter(follower);
}

/* A multi link's probes stay in place without the filter, until something detaches a probe there.
 */
static int on_first_thread_gone(struct follower *follower, int pid)
{
	if (follower->children)
		return 0;
	uint64_t now_ns = monotonic_ns(), in_exec_until_ns = marks_take(&follower->announced, pid);

	marks_set(&follower->headless, pid, now_ns);
	/* Another thread's exec ends it too, and then takes its place. */
	if (in_exec_until_ns > now_ns) {
		marks_set(&follower->announced, pid, in_exec_until_ns);
		marks_set(&follower->rescans, pid, in_exec_until_ns);
		return 0;
	}
	if (follower->filter_may_linger && now_ns > follower->swept_at_ns + SWEEP_DURATION_NS)
		return 0;
	return drop_filter(follower);
}

static int on_too_nested(struct follower *follower, const struct notice *notice)
{
	struct selection *selection = follower->selection;

	if (notice->value >= selection->count || selection->options.exit != EXIT_AUTO ||
	    !selection->functions[notice->value].uses_uretprobe)
		return 0;
	selection->functions[notice->value].insists_on_ret = "it was nested past 64 uretprobes";
	int error = mend_filter(follower);
	return error ? error : survey_replan(follower);
}

static int on_notice(struct follower *follower, const struct notice *notice)
{
	log_debug("notice %u from thread %u of process %u", notice->type, notice->tid, notice->pid);
	switch ((enum notice_type)notice->type) {
	case NOTICE_LOADER:
	case NOTICE_START:
		return on_modules_changed(follower, notice);
	case NOTICE_UNCHECKED:
		/* Many pile up while pmbpf is late, and one look answers them all. */
		return collector_code_change(follower->collector, (int)notice->pid)
			       ? on_modules_changed(follower, notice)
			       : 0;
	case NOTICE_MAIN:
		selection_mark_started(follower->selection);
		return survey_replan(follower);
	case NOTICE_MOVE:
		follower->selection->options.expects_move = true;
		return survey_replan(follower);
	case NOTICE_BEFORE_EXEC:
		return before_exec(follower, notice);
	case NOTICE_EXEC:
		return after_exec(follower, notice);
	case NOTICE_THREAD_EXIT:
		return drop_filter(follower);
	case NOTICE_FORK:
		/* Probes that are perf events leave a child by themselves, at their first hit. */
		if (follower->uses_multi_links)
			follower->sweep_at_ns = monotonic_ns() + SWEEP_AFTER_FORK_NS;
		break;
	case NOTICE_LEADER_GONE:
		return on_first_thread_gone(follower, (int)notice->pid);
	case NOTICE_TOO_NESTED:
		return on_too_nested(follower, notice);
	case NOTICE_ALL_GONE:
		break;
	}
	return 0;
}

/* Probes go by offset, so in a file with new contents they would land inside instructions. */
void follow_files(struct follower *follower)
{
	for (struct module *module; (module = modules_next_stale(&follower->selection->modules));) {
		collector_forget(follower->collector, module->code->image);
		collector_settle(follower->collector);
		notes_add(&follower->selection->warnings,
			  "%s was overwritten during the run, so its functions start new rows",
			  image_info(module->code->image)->path);
		follower->has_lost_file = true;
		poll_soon(follower);
	}
}

int follow_notices(struct follower *follower)
{
	size_t count;
	struct notice *notices = collector_notices(follower->collector, &count);
	int error = 0;

	for (size_t i = 0; !error && i < count; i++) {
		error = on_notice(follower, &notices[i]);
		collector_settle(follower->collector);
		if (!error)
			collector_release(follower->collector, &notices[i]);
	}
	free(notices);
	return error;
}

/* Finds the changes that no hook could tell of. */
static int rescan(struct follower *follower, uint64_t now_ns)
{
	size_t before = follower->selection->row_count;
	bool in_cgroup = follower->scope->cgroup.path;
	int error = 0;

	for (int pid; !error && (pid = marks_take_due(&follower->rescans, now_ns));) {
		error = mend_filter(follower);
		if (!error)
			error = survey_process(follower, pid);
	}
	if (!error && follower->poll_at_ns && now_ns >= follower->poll_at_ns) {
		if (follower->has_no_hooks || follower->has_lost_file)
			error = survey_members(follower);
		if (!error && in_cgroup)
			error = survey_scope(follower);
		follower->has_lost_file = false;
		follower->poll_at_ns = 0;
		if (follower->has_no_hooks || in_cgroup)
			poll_soon(follower);
	}
	if (follower->selection->row_count > before)
		notes_add(&follower->selection->warnings,
			  "some code was found only once it was running, so its first calls may be "
			  "missing");
	return error;
}

static int sweep(struct follower *follower, uint64_t now_ns)
{
	if (!follower->sweep_at_ns || now_ns < follower->sweep_at_ns)
		return 0;
	follower->sweep_at_ns = 0;
	/* Once the filter is dead, a sweep would take the probes out of the target too. */
	if (follower->headless.count || follower->must_filter_again)
		return 0;
	follower->swept_at_ns = now_ns;
	return collector_sweep(follower->collector);
}

uint64_t follow_deadline_ns(const struct follower *follower)
{
	if (follower->is_suspended)
		return 0;
	return earlier_deadline(
		earlier_deadline(marks_earliest_ns(&follower->rescans), follower->inspect_at_ns),
		earlier_deadline(follower->poll_at_ns, follower->sweep_at_ns));
}

int follow_timer(struct follower *follower)
{
	uint64_t now_ns = monotonic_ns();

	if (follower->is_suspended)
		return 0;
	if (now_ns >= follower->inspect_at_ns) {
		inspect_targets(follower);
		follower->inspect_at_ns = now_ns + INSPECT_INTERVAL_NS;
	}
	int error = rescan(follower, now_ns);
	return error ? error : sweep(follower, now_ns);
}

int follow_start(struct follower *follower, const struct plan *plan)
{
	struct selection *selection = follower->selection;
	const struct scope *scope = follower->scope;
	int error = set_filter(follower);

	follower->inspect_at_ns = monotonic_ns() + INSPECT_INTERVAL_NS;
	if (selection->options.is_unfiltered)
		say_unfiltered(follower);
	if (follower->has_no_hooks || scope->cgroup.path)
		poll_soon(follower);
	selection->modules.has_changed = false;
	if (!error)
		error = survey_set_hooks(follower);
	if (error)
		return error;
	if (scope->cgroup.path)
		collector_follow_cgroup(follower->collector, scope->cgroup.parent_id,
					scope->cgroup.name);
	/* Hooks and a second look come before any probe, as code may have come since the plan. */
	unsigned planned_at = selection->planner.stamp;
	error = scope->launched ? collector_follow(follower->collector, scope->launched->pid, true)
				: survey_catch_up(follower);
	if (error || selection->planner.stamp != planned_at)
		return error;
	return collector_apply(follower->collector, plan, &selection->warnings);
}

void follow_free(struct follower *follower)
{
	free(follower->headless.items);
	free(follower->announced.items);
	free(follower->rescans.items);
}

int follow_selection(struct follower *follower)
{
	int error = mend_filter(follower);

	if (!error)
		error = survey_replan(follower);
	if (!error)
		error = collector_prune(follower->collector);
	collector_settle(follower->collector);
	return error;
}

int follow_suspend(struct follower *follower)
{
	follower->is_suspended = true;
	return collector_suspend(follower->collector);
}

int follow_resume(struct follower *follower)
{
	int error = mend_filter(follower);

	/* Before, so that no probe harms code that has come; and after, for what came meanwhile. */
	if (!error)
		error = survey_scope(follower);
	if (!error)
		error = survey_members(follower);
	if (!error)
		error = collector_resume(follower->collector);
	follower->is_suspended = false;
	return error ? error : survey_members(follower);
}
