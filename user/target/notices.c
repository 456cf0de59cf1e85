#include "target/notices.h"

#include <limits.h>

#include "core/log.h"
#include "core/system.h"
#include "target/rescan.h"

/* After an exec that no hook saw, the loader gets this long to map the libraries. */
#define RESCAN_AFTER_EXEC_NS (20 * NS_PER_MS)
#define SWEEP_DURATION_NS NS_PER_SECOND
#define EXEC_DURATION_NS (2 * NS_PER_SECOND)

static int on_modules_changed(struct tracker *tracker, int pid)
{
	int error = rescan_mend_filter(tracker);

	return error ? error : rescan_process(tracker, pid, false);
}

/* A static program gets its probes now; any other when its loader has mapped the libraries. */
static int prepare_program(struct tracker *tracker, const struct procfs *procfs,
			   struct module *program)
{
	const char *interpreter = image_info(program->code->image)->interpreter;
	const struct module *loader =
		interpreter ? modules_open_program(&tracker->modules, procfs, interpreter) : NULL;

	modules_mark_unstarted(&tracker->modules, true);
	if (!interpreter)
		modules_mark_present(&tracker->modules, program);
	int error = rescan_announce(tracker, NULL, false);
	return error || !loader ? error : hooks_set_in_loader(&tracker->hooks, loader->code);
}

static int before_exec(struct tracker *tracker, const struct notice *notice)
{
	char path[PATH_MAX] = "";
	struct procfs procfs;

	if (procfs_open((int)notice->pid, &procfs))
		return 0;
	procfs_read(&procfs, notice->value, path, sizeof(path) - 1);
	struct module *program = modules_open_program(&tracker->modules, &procfs, path);
	int error = program ? prepare_program(tracker, &procfs, program) : 0;

	/* The filter will die with the first thread, so the new program's start is hooked without.
	 */
	if (!error && program && notice->tid != notice->pid && !tracker->options.children)
		error = hooks_set_at_start(&tracker->hooks, program->code);
	/* Nothing tells of an exec that fails. */
	while (marks_take_due(&tracker->announced, tracker->now_ns))
		continue;
	if (program)
		marks_set(&tracker->announced, (int)notice->pid,
			  tracker->now_ns + EXEC_DURATION_NS);
	procfs_close(&procfs);
	return error;
}

static int after_exec(struct tracker *tracker, int pid, bool by_other_thread)
{
	bool has_new_first_thread = by_other_thread && !tracker->options.children;

	marks_take(&tracker->headless, pid);
	tracker->must_filter_again |= has_new_first_thread;
	if (marks_take(&tracker->announced, pid) > tracker->now_ns || !tracker->is_on)
		return 0;
	tracker->exec_is_unseen = true;
	marks_set(&tracker->rescans, pid, tracker->now_ns + RESCAN_AFTER_EXEC_NS);
	if (has_new_first_thread)
		notes_add(&tracker->warnings, "a thread called exec unseen, so the new program's "
					      "first calls may be missing");
	return rescan_mend_filter(tracker);
}

/* A multi link's probes stay in place without the filter, until something detaches a probe there.
 */
static int on_first_thread_gone(struct tracker *tracker, int pid)
{
	uint64_t in_exec_until_ns = marks_take(&tracker->announced, pid);

	marks_set(&tracker->headless, pid, tracker->now_ns);
	/* Another thread's exec ends it too, and then takes its place. */
	if (in_exec_until_ns > tracker->now_ns) {
		marks_set(&tracker->announced, pid, in_exec_until_ns);
		marks_set(&tracker->rescans, pid, in_exec_until_ns);
		return 0;
	}
	if (tracker_filter_lingers(tracker) &&
	    tracker->now_ns > tracker->swept_at_ns + SWEEP_DURATION_NS)
		return 0;
	return rescan_drop_filter(tracker);
}

int notices_handle(struct tracker *tracker, const struct notice *notice, uint64_t now_ns)
{
	int pid = (int)notice->pid;

	log_debug("notice %u from thread %u of process %d", notice->type, notice->tid, pid);
	tracker->now_ns = now_ns;
	switch ((enum notice_type)notice->type) {
	case NOTICE_LOADER:
	case NOTICE_START:
		return on_modules_changed(tracker, pid);
	case NOTICE_UNCHECKED:
		/* Many pile up while pmbpf is late, and one look answers them all. */
		return members_code_change(tracker->members, pid) ? on_modules_changed(tracker, pid)
								  : 0;
	case NOTICE_MAIN:
		modules_mark_started(&tracker->modules);
		return rescan_announce(tracker, NULL, false);
	case NOTICE_MOVE:
		tracker->modules.facts.expects_move = true;
		tracker->modules.changes++;
		return rescan_announce(tracker, NULL, false);
	case NOTICE_BEFORE_EXEC:
		return before_exec(tracker, notice);
	case NOTICE_CHILD:
		cmdlines_inherit(&tracker->cmdlines, (int)notice->value, pid);
		break;
	case NOTICE_EXEC:
		/* The patch engine has read it already, while the process was stopped. */
		if (!tracker->options.patches)
			cmdlines_read(&tracker->cmdlines, pid);
		return after_exec(tracker, pid, notice->value);
	case NOTICE_THREAD_EXIT:
		return rescan_drop_filter(tracker);
	case NOTICE_FORK:
		/* Probes that are perf events leave a child by themselves, at their first hit. */
		if (tracker->features.uprobe_multi)
			tracker->sweep_at_ns = now_ns + SWEEP_AFTER_FORK_NS;
		break;
	case NOTICE_LEADER_GONE:
		return tracker->options.children ? 0 : on_first_thread_gone(tracker, pid);
	case NOTICE_ALL_GONE:
		break;
	}
	return 0;
}
