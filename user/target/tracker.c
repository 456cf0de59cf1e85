#include "target/tracker.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/lookup.h"
#include "core/system.h"
#include "target/notices.h"
#include "target/rescan.h"
#include "target/witness.h"

/* A running server may not be stalled for long. A program that pmbpf started can wait. */
#define ATTACHED_HOLD_LIMIT_NS (250 * NS_PER_MS)
#define LAUNCHED_HOLD_LIMIT_NS (5 * NS_PER_SECOND)
/* The interval doubles, so that a short run is inspected too. */
#define FIRST_INSPECT_INTERVAL_NS (4 * NS_PER_MS)
#define LAST_INSPECT_INTERVAL_NS NS_PER_SECOND

int tracker_open(const struct tracker_options *options, struct scope *scope,
		 struct tracker *tracker)
{
	*tracker = (struct tracker){
		.options = *options,
		.scope = scope,
		.modules = { .facts.is_forced = options->is_forced, .watch_fd = -1 },
		.filter.pids = scope->pids,
		.now_ns = monotonic_ns(),
	};
	tracker->options.children |= scope->cgroup.path != NULL;
	if (!options->reads_code)
		return 0;
	if (options->holds_threads)
		modules_watch(&tracker->modules);
	tracker->features = kernel_features();
	tracker->uses_bpf = options->holds_threads && !(options->patches && kernel_check_all());
	return rescan_scope(tracker);
}

uint64_t tracker_hold_limit_ns(const struct tracker *tracker)
{
	return tracker->scope->launched ? LAUNCHED_HOLD_LIMIT_NS : ATTACHED_HOLD_LIMIT_NS;
}

int tracker_load(struct tracker *tracker)
{
	const struct tracker_options *options = &tracker->options;
	struct scope *scope = tracker->scope;
	bool has_multi_links = tracker->features.uprobe_multi;
	uint64_t limit_ns = tracker_hold_limit_ns(tracker);
	const char *lack = tracker->uses_bpf ? kernel_check_all() : NULL;
	struct members_options membership = { options->children, tracker->cmdlines.are_kept,
					      has_multi_links, tracker->uses_bpf ? limit_ns : 0 };
	int error =
		lack ? log_error(EPERM, "%s", lack) : members_open(&membership, &tracker->members);

	if (lack && scope->launched && kernel_check_privileges())
		log_note("without root, --engine patch can still measure calls and wall time");
	if (error)
		return error;
	tracker->detacher = detacher_open(&(struct detacher_options){
		tracker->members->state, limit_ns, has_multi_links, options->throttles });
	tracker->hooks = (struct hooks){
		.modules = &tracker->modules,
		.detacher = tracker->detacher,
		.request = { .program_fd = options->patches ? -1 : tracker->members->hook_program,
			     .attach_type = has_multi_links ? ATTACH_UPROBE_MULTI : 0,
			     .filter = { scope->pids, options->children ? 0 : scope->count } },
		.has_children = options->children,
	};
	if (scope->launched && !tracker->uses_bpf)
		scope->witness = witness_open();
	return 0;
}

/* Begins to measure a running process. */
static int admit(struct tracker *tracker, int pid, bool is_late)
{
	struct procfs procfs;
	int error = members_add(tracker->members, pid, false);

	if (error)
		return error;
	error = procfs_open(pid, &procfs);
	if ((error == -EACCES || error == -EPERM) && !tracker->has_left_out) {
		tracker->has_left_out = true;
		notes_add(&tracker->warnings,
			  "process %d is left out, like any other that pmbpf may not look into; "
			  "run pmbpf as root",
			  pid);
	}
	if (error) {
		members_remove(tracker->members, pid);
		return 0;
	}
	procfs_close(&procfs);
	cmdlines_read(&tracker->cmdlines, pid);
	error = tracker_tell(tracker, (struct process_event){ .type = PROCESS_FOUND, .pid = pid });
	return error || !tracker->options.reads_code ? error
						     : rescan_process(tracker, pid, is_late);
}

/* Processes can be moved into a cgroup, and the kernel side sees them only when they hit a probe.
 */
static int admit_cgroup(struct tracker *tracker, bool is_late)
{
	const char *path = tracker->options.reads_code ? tracker->scope->cgroup.path : NULL;
	size_t count = 0;
	int *pids = path ? cgroup_members(path, &count) : NULL, error = 0;

	for (size_t i = 0; !error && i < count; i++) {
		if (!members_has(tracker->members, pids[i]))
			error = admit(tracker, pids[i], is_late);
	}
	free(pids);
	return error;
}

/* A process is admitted before its children are listed, so each child is listed or inherits. */
static int admit_families(struct tracker *tracker)
{
	const struct scope *scope = tracker->scope;
	struct map found = { 0 };
	int error = 0;

	for (size_t i = 0; i < scope->count; i++)
		map_add(&found, (struct key){ (uint64_t)scope->pids[i], 0 }, sizeof(struct key));
	for (size_t i = 0; !error && i < found.count; i++) {
		int pid = (int)((const struct key *)found.items[i])->first;
		size_t count;

		if (i < scope->count || tracker->options.children)
			error = admit(tracker, pid, false);
		int *children = procfs_children(pid, &count);
		for (size_t j = 0; j < count; j++) {
			struct key key = { (uint64_t)children[j], 0 };

			if (!map_find(&found, key))
				map_add(&found, key, sizeof(key));
		}
		free(children);
	}
	tracker->earlier_children = found.count - scope->count;
	map_free(&found);
	return error;
}

/* Hooks and a second look come before any probe, as code may have come since the first. */
int tracker_start(struct tracker *tracker, bool paused)
{
	const struct scope *scope = tracker->scope;
	int error = members_start(tracker->members) ?: hooks_switch(&tracker->hooks, !paused);

	tracker->is_on = !paused;
	tracker->now_ns = monotonic_ns();
	if (tracker->options.reads_code) {
		tracker->inspect_interval_ns = FIRST_INSPECT_INTERVAL_NS;
		tracker->inspect_at_ns = tracker->now_ns + tracker->inspect_interval_ns;
		rescan_later(tracker);
		error = error ? error : rescan_announce(tracker, NULL, false);
	}
	if (!error && scope->cgroup.path) {
		members_add_cgroup(tracker->members, scope->cgroup.parent_id, scope->cgroup.name);
		return admit_cgroup(tracker, false);
	}
	if (error || !scope->launched)
		return error ? error : admit_families(tracker);
	cmdlines_expect(&tracker->cmdlines, scope->launched->pid, scope->launched->command,
			scope->launched->command_count);
	error = members_add(tracker->members, scope->launched->pid, true);
	return error ? error
		     : tracker_tell(tracker, (struct process_event){ .type = PROCESS_FOUND,
								     .pid = scope->launched->pid });
}

int tracker_switch(struct tracker *tracker, bool on)
{
	bool must_look = on && tracker->options.reads_code;
	int error = must_look ? rescan_mend_filter(tracker) : 0;

	/* Before, so that no hook harms code that has come; and after, for what came meanwhile. */
	if (!error && must_look)
		error = admit_cgroup(tracker, false);
	if (!error && must_look)
		error = rescan_members(tracker, false);
	if (!error)
		error = hooks_switch(&tracker->hooks, on);
	if (!error && must_look)
		error = rescan_members(tracker, false);
	tracker->is_on = on;
	detacher_settle(tracker->detacher);
	return error;
}

int tracker_refresh(struct tracker *tracker)
{
	int error = rescan_mend_filter(tracker);

	if (!error)
		error = rescan_announce(tracker, NULL, false);
	detacher_settle(tracker->detacher);
	return error;
}

/* The probes are made safe for unseen code first. */
int tracker_give_up_hooks(struct tracker *tracker)
{
	tracker->has_hooks = false;
	tracker->modules.facts.is_unhooked = true;
	tracker->modules.changes++;
	int error = tracker_refresh(tracker);

	hooks_give_up(&tracker->hooks);
	detacher_settle(tracker->detacher);
	rescan_later(tracker);
	notes_add(&tracker->warnings,
		  "watching each load of a library or program cost more than the limit allows, so "
		  "pmbpf gave that up: it finds new code within a second, and may miss its first "
		  "calls, or all if it is gone again by then");
	return error;
}

int tracker_note_child(struct tracker *tracker, int pid)
{
	if (tracker->uses_bpf || !tracker->scope->count)
		return 0;
	tracker->members->state->children++;
	return tracker->options.children ? members_add(tracker->members, pid, false) : 0;
}

int tracker_note_hold(struct tracker *tracker, const struct notice *notice)
{
	return notices_handle(tracker, notice, monotonic_ns());
}

/* Probes go by offset, so in a file with new contents they would land inside instructions. */
static int drop_stale_modules(struct tracker *tracker)
{
	int error = 0;

	for (struct module *module; !error && (module = modules_next_stale(&tracker->modules));) {
		hooks_forget(&tracker->hooks, module->code);
		error = tracker_tell(tracker, (struct process_event){ .type = PROCESS_OVERWRITTEN,
								      .module = module });
		detacher_settle(tracker->detacher);
		notes_add(&tracker->warnings,
			  "%s was overwritten during the run, so its functions start new rows",
			  image_info(module->code->image)->path);
		tracker->has_lost_file = true;
		rescan_later(tracker);
	}
	return error;
}

int tracker_drain(struct tracker *tracker, uint64_t now_ns)
{
	size_t count;
	struct notice *notices = members_notices(tracker->members, &count);

	tracker->now_ns = now_ns;
	int error = drop_stale_modules(tracker);
	for (size_t i = 0; !error && i < count; i++) {
		error = notices_handle(tracker, &notices[i], now_ns);
		detacher_settle(tracker->detacher);
		if (!error)
			members_release(tracker->members, &notices[i]);
	}
	free(notices);
	return error;
}

/* Finds the changes that no hook could tell of. */
static int poll_members(struct tracker *tracker)
{
	int error = 0;

	for (int pid; !error && (pid = marks_take_due(&tracker->rescans, tracker->now_ns));) {
		error = rescan_mend_filter(tracker);
		if (!error)
			error = rescan_process(tracker, pid, true);
	}
	if (error || !tracker->poll_at_ns || tracker->now_ns < tracker->poll_at_ns)
		return error;
	if (!tracker->has_hooks || tracker->has_lost_file)
		error = rescan_members(tracker, true);
	tracker->has_lost_file = false;
	tracker->poll_at_ns = 0;
	if (!tracker->has_hooks || tracker->scope->cgroup.path)
		rescan_later(tracker);
	return error ? error : admit_cgroup(tracker, true);
}

static int sweep(struct tracker *tracker)
{
	if (!tracker->sweep_at_ns || tracker->now_ns < tracker->sweep_at_ns)
		return 0;
	tracker->sweep_at_ns = 0;
	/* Once the filter is dead, a sweep would take the probes out of the target too. */
	if (tracker->headless.count || tracker->must_filter_again)
		return 0;
	tracker->swept_at_ns = tracker->now_ns;
	tracker->members->state->fork_is_noticed = false;
	return tracker_tell(tracker, (struct process_event){ .type = PROCESS_FORKED });
}

static void forget_ended(struct tracker *tracker)
{
	size_t count;
	int *pids = members_list(tracker->members, &count);
	struct procfs procfs;

	for (size_t i = 0; i < count; i++) {
		int error = procfs_open(pids[i], &procfs);

		procfs_close(&procfs);
		if (error == -ESRCH || error == -ENOENT)
			members_remove(tracker->members, pids[i]);
	}
	free(pids);
}

/* Looks for what no notice tells of: a debugger, and programs that the kernel skipped. */
static void inspect(struct tracker *tracker)
{
	const struct scope *scope = tracker->scope;
	struct skipped_programs skipped = members_skipped(tracker->members);
	struct procfs procfs;

	for (size_t i = 0; !tracker->has_seen_tracer && i < scope->count; i++) {
		if (scope->targets[i].has_ended || procfs_open(scope->pids[i], &procfs))
			continue;
		rescan_tracer(tracker, scope->pids[i], &procfs);
		procfs_close(&procfs);
	}
	if (skipped.exits != tracker->skipped_exits)
		forget_ended(tracker);
	tracker->skipped_exits = skipped.exits;
	if ((skipped.forks && tracker->options.children) || (skipped.execs && scope->launched))
		notes_add(
			&tracker->warnings,
			"the kernel skipped pmbpf's hook at a fork or an exec on this machine; if "
			"that was the target's, the new process's calls may be missing");
	tracker->inspect_interval_ns =
		MIN(2 * tracker->inspect_interval_ns, LAST_INSPECT_INTERVAL_NS);
	tracker->inspect_at_ns = tracker->now_ns + tracker->inspect_interval_ns;
}

uint64_t tracker_deadline_ns(const struct tracker *tracker)
{
	if (!tracker->is_on)
		return 0;
	return earlier_deadline(
		earlier_deadline(marks_earliest_ns(&tracker->rescans), tracker->inspect_at_ns),
		earlier_deadline(earlier_deadline(tracker->poll_at_ns, tracker->sweep_at_ns),
				 tracker->cmdlines.settle_at_ns));
}

int tracker_timer(struct tracker *tracker, uint64_t now_ns)
{
	if (!tracker->is_on)
		return 0;
	tracker->now_ns = now_ns;
	bool must_inspect = tracker->inspect_at_ns && now_ns >= tracker->inspect_at_ns;

	if (must_inspect)
		inspect(tracker);
	if (tracker->cmdlines.settle_at_ns && now_ns >= tracker->cmdlines.settle_at_ns)
		cmdlines_settle(&tracker->cmdlines);
	int error = poll_members(tracker);

	if (!error && must_inspect)
		error = tracker_tell(tracker, (struct process_event){ .type = PROCESS_INSPECT });
	if (!error)
		error = sweep(tracker);
	detacher_settle(tracker->detacher);
	return error;
}

bool tracker_has_children(const struct tracker *tracker)
{
	return tracker->options.children && tracker->members &&
	       __atomic_load_n(&tracker->members->state->processes, __ATOMIC_RELAXED);
}

bool tracker_saw_signal(struct tracker *tracker, int number, uint64_t since_ns)
{
	if (tracker->scope->witness)
		return witness_saw(tracker->scope->witness, tracker->scope->launched->pid, number);
	return tracker->members &&
	       tracker->members->state->signalled_at_ns[number % WATCHED_SIGNALS] >= since_ns;
}

void tracker_reset(struct tracker *tracker)
{
	tracker->members->state->hold_timeouts = 0;
}

static void warn_at_end(const struct tracker *tracker, uint64_t children, struct notes *warnings)
{
	if (tracker->exec_is_unseen && !tracker->scope->cgroup.path)
		notes_add(warnings, "the target ran another program, which ended before pmbpf "
				    "could look at it; launch that program directly");
	if (children && !tracker->options.reads_code)
		notes_add(warnings, "the target had child processes; --children samples those too");
	else if (children)
		notes_add(warnings,
			  "the target had %" PRIu64
			  " child process%s; --children measures those too",
			  children, children == 1 ? "" : "es");
}

void tracker_describe(const struct tracker *tracker, struct profile *profile)
{
	const struct tracker_state *state = tracker->members->state;
	struct notes *warnings = &profile->warnings;

	modules_describe(&tracker->modules, profile);
	for (size_t i = 0; i < tracker->warnings.count; i++)
		notes_add(warnings, "%s", tracker->warnings.lines[i]);
	if (!tracker->options.children)
		profile->unmeasured_children = state->children + tracker->earlier_children;
	if (profile->final)
		warn_at_end(tracker, profile->unmeasured_children, warnings);
	if (state->dropped)
		notes_add(warnings, "the kernel had no room to follow some processes, so every "
				    "figure may be too low");
	if (state->trapped_pid)
		notes_add(warnings,
			  "process %u died of SIGTRAP; if it does not without pmbpf, it had copied "
			  "its code with the probes in it, as is done for huge pages, so turn that "
			  "off",
			  state->trapped_pid);
	if (state->hold_timeouts)
		notes_add(warnings, "a library or program started before its probes were in place, "
				    "so its first calls may be missing");
}

void tracker_end(struct tracker *tracker)
{
	if (!tracker->members || tracker->members->state->abandoned)
		return;
	__atomic_store_n(&tracker->members->state->abandoned, true, __ATOMIC_SEQ_CST);
	tracker_switch(tracker, false);
	if (tracker->inspect_at_ns)
		inspect(tracker);
}

void tracker_finish(struct tracker *tracker)
{
	tracker_end(tracker);
	/* This, too, waits for a grace period, which it can share with the probes. */
	modules_unwatch(&tracker->modules);
	detacher_close(tracker->detacher);
	tracker->detacher = NULL;
	members_stop(tracker->members);
}

void tracker_close(struct tracker *tracker)
{
	tracker_finish(tracker);
	members_close(tracker->members);
	hooks_free(&tracker->hooks);
	map_free(&tracker->probe_code);
	cmdlines_free(&tracker->cmdlines);
	modules_free(&tracker->modules);
	notes_free(&tracker->warnings);
	free(tracker->headless.items);
	free(tracker->announced.items);
	free(tracker->rescans.items);
	*tracker = (struct tracker){ .scope = tracker->scope, .modules.watch_fd = -1 };
}
