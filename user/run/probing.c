#include "run/probing.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"
#include "core/system.h"
#include "run/inspect.h"
#include "run/snapshot.h"

/* A running server may not be stalled for long. A program that pmbpf started can wait. */
#define ATTACHED_HOLD_LIMIT_NS (250 * NS_PER_MS)
#define LAUNCHED_HOLD_LIMIT_NS (5 * NS_PER_SECOND)
#define NOTABLE_SHARE 0.05

static int search_process(struct probing *probing, const struct scope *scope, int pid)
{
	struct selection *selection = &probing->selection;
	struct target *launched = scope->launched;
	const char *tunables = getenv("GLIBC_TUNABLES");
	struct procfs procfs;
	int error = procfs_open(pid, &procfs);

	/* A service's processes come and go. */
	if (error && scope->cgroup.path && error != -EACCES && error != -EPERM)
		return 0;
	if (error)
		return log_error(-error, "cannot look into process %d through /proc: %s%s", pid,
				 strerror(-error),
				 error == -EACCES || error == -EPERM
					 ? "; run pmbpf as root, or add CAP_SYS_PTRACE"
					 : "");
	selection->options.is_under_seccomp |= procfs_is_under_seccomp(&procfs);
	selection->options.is_traced |= procfs_is_traced(&procfs);
	selection->options.has_shadow_stack |= procfs_has_shadow_stack(&procfs) ||
					       (launched && tunables && strstr(tunables, "SHSTK"));
	selection->options.is_unfiltered |= procfs.first_thread_is_gone;
	if (procfs.first_thread_is_gone && !probing->follower.children)
		marks_set(&probing->follower.headless, pid, monotonic_ns());
	if (launched)
		error = modules_predict(&selection->modules, launched->path);
	else
		modules_scan(&selection->modules, &procfs, false, &selection->warnings);
	/* A script whose interpreter is missing is a command that was not found. */
	if (launched && error == -ENOENT)
		launched->exit_status = EXIT_NOT_FOUND;
	if (!error)
		error = selection_match(selection, NULL);
	if (!error && !launched) {
		selection_resolve_ifuncs(selection, &procfs);
		selection_mark_started(selection);
	}
	procfs_close(&procfs);
	return error;
}

/* Node has a mover, which runs only if this option says so. */
static bool asks_for_large_pages(const char *options)
{
	const char *option = options ? strstr(options, "--use-largepages") : NULL;

	return option && !strstr(option, "largepages=off");
}

static bool is_told_to_move_code(char *const *command)
{
	bool is_told = command && asks_for_large_pages(getenv("NODE_OPTIONS"));

	for (; command && *command; command++)
		is_told |= asks_for_large_pages(*command);
	return is_told;
}

static int find_functions(struct probing *probing, const struct scope *scope)
{
	size_t count;
	int *pids = scope_processes(scope, &count), error = 0;

	modules_watch(&probing->selection.modules);
	/* systemd gives many services a filter, and the next process is not there to be asked. */
	probing->selection.options.is_under_seccomp = scope->cgroup.path && !count;
	for (size_t i = 0; !error && i < count; i++)
		error = search_process(probing, scope, pids[i]);
	free(pids);
	return error;
}

static int check_machine(void)
{
	const char *why = kernel_check_privileges();

	if (!why)
		why = kernel_check_btf();
	if (!why)
		why = kernel_check_uprobes();
	if (!why)
		why = kernel_check_bpf();
	return why ? log_error(EPERM, "%s", why) : 0;
}

static int check_modules(const struct modules *modules, const char *output_path)
{
	struct stat output = { 0 };

	if (output_path)
		rights_stat(output_path, &output);
	for (size_t i = 0; i < modules->count; i++) {
		const struct module *module = modules->items[i];

		if (!module->code)
			continue;
		const struct image_info *info = image_info(module->code->image);
		if (module->device == output.st_dev && module->inode == output.st_ino)
			return log_error(EINVAL,
					 "the report would overwrite %s, which the target runs; "
					 "name another file with -o",
					 info->path);
		if (info->machine != NATIVE_MACHINE)
			return log_error(ENOEXEC,
					 "%s is built for another kind of CPU; `pmbpf list` "
					 "can read it, but it cannot be measured here",
					 info->path);
	}
	return 0;
}

static int check_names(const struct selection *selection, const struct scope_options *scope)
{
	struct notes messages = { 0 };
	bool can_wait = scope->cgroup || modules_can_grow(&selection->modules);

	selection_explain_unmatched(selection, can_wait, &messages);
	if (!selection->row_count && !(scope->command && selection_awaits_main(selection)))
		selection_explain_plan(selection, &messages);
	for (size_t i = 0; !can_wait && messages.count && i < selection->warnings.count; i++)
		log_warning("%s", selection->warnings.lines[i]);
	for (size_t i = 0; i < messages.count; i++) {
		if (can_wait)
			log_warning("%s", messages.lines[i]);
		else
			log_error(ENOENT, "%s", messages.lines[i]);
	}
	if (can_wait && messages.count)
		log_note("the program can load more code, so the search goes on while it runs");
	int error = messages.count && !can_wait ? -ENOENT : 0;
	notes_free(&messages);
	return error;
}

static int set_probes(struct probing *probing, const struct run_options *options,
		      const struct collector_options *collecting, const struct plan *plan)
{
	struct follower *follower = &probing->follower;
	int error = collector_open(collecting, &probing->collector);

	if (error)
		return error;
	follower->collector = probing->collector;
	follower->uses_multi_links = collecting->features.uprobe_multi;
	follower->filter_may_linger = follower->uses_multi_links && !options->max_overhead;
	if (options->paused)
		error = follow_suspend(follower);
	if (!error && options->paused)
		error = collector_hook_scheduler(probing->collector, false);
	if (!error)
		error = follow_start(follower, plan);
	if (error)
		return error;
	struct budget_options budget = { .limit = options->max_overhead,
					 .selection = &probing->selection,
					 .collector = probing->collector };
	probing->budget = budget_open(&budget);
	log_debug("attached the probes");
	return 0;
}

static int plan_and_attach(struct probing *probing, const struct run_options *options,
			   struct probing_detail detail)
{
	struct selection *selection = &probing->selection;
	struct kernel_features features = kernel_features();
	struct plan plan = { 0 };

	/* These two replace links, which costs a session the calls in progress. */
	if ((options->max_overhead || options->hot) && !selection->options.is_unfiltered &&
	    !modules_can_grow(&selection->modules))
		features.uprobe_session = false;
	probing->follower.has_sessions = features.uprobe_session;
	follow_set_hooked(&probing->follower, !probing->follower.headless.count);
	selection->options.shadow_stack_kills_uretprobes = kernel_shadow_stack_kills_uretprobes();
	selection->options.seccomp_kills_uretprobes = kernel_seccomp_kills_uretprobes();
	selection_plan(selection, &plan);
	log_debug("planned %zu probes", plan.count);

	struct collector_options collecting = {
		.events = options->events,
		.features = features,
		.per_thread = detail.threads,
		.children = probing->follower.children,
		.raw = options->raw,
		.regions = options->regions.count > 0,
		.paths = detail.paths,
		.only_wall_histogram = !detail.histograms,
		.slowest = detail.slowest,
		.hold_limit_ns =
			options->scope.command ? LAUNCHED_HOLD_LIMIT_NS : ATTACHED_HOLD_LIMIT_NS,
		.function_count = selection->count + options->hot,
		.site_count = plan.count,
	};
	int error = check_names(selection, &options->scope);
	if (!error)
		error = check_machine();
	if (!error)
		error = set_probes(probing, options, &collecting, &plan);
	free(plan.sites);
	return error;
}

int probing_open(const struct run_options *options, struct probing_detail detail,
		 struct scope *scope, struct probing **opened)
{
	struct probing *probing = alloc_zeroed(1, sizeof(*probing));
	bool children = options->children || scope->cgroup.path;

	*probing = (struct probing){
		.selection.specs = options->specs,
		.selection.regions = &options->regions,
		.selection.options = {
			.exit = options->exit,
			.no_slide = options->no_slide,
			.counts_faults = event_list_counts_faults(options->events),
			.is_unfiltered = children,
			.is_forced = options->force,
			.expects_move = is_told_to_move_code(options->scope.command),
		},
		.follower = { .selection = &probing->selection, .scope = scope, .children = children },
	};
	int error = find_functions(probing, scope);
	if (!error)
		error = check_modules(&probing->selection.modules, options->output.path);
	log_debug("matched %zu functions", probing->selection.count);
	if (!error)
		error = plan_and_attach(probing, options, detail);
	if (error)
		probing_close(probing);
	else
		*opened = probing;
	return error;
}

void probing_close(struct probing *probing)
{
	if (!probing)
		return;
	/* This, too, waits for a grace period, which it can share with the probes. */
	modules_unwatch(&probing->selection.modules);
	budget_close(probing->budget);
	collector_close(probing->collector);
	follow_free(&probing->follower);
	selection_free(&probing->selection);
	free(probing);
}

static int start(struct probing *probing)
{
	int error = 0;

	if (probing->follower.is_suspended) {
		error = collector_hook_scheduler(probing->collector, true);
		if (!error)
			error = follow_resume(&probing->follower);
	}
	if (error)
		return error;
	collector_start(probing->collector);
	budget_switch(probing->budget, true);
	return 0;
}

static int stop(struct probing *probing)
{
	budget_switch(probing->budget, false);
	collector_stop(probing->collector);
	int error = follow_suspend(&probing->follower);
	return error ? error : collector_hook_scheduler(probing->collector, false);
}

int probing_switch(struct probing *probing, bool on)
{
	return on ? start(probing) : stop(probing);
}

int probing_reset(struct probing *probing)
{
	int error = collector_reset(probing->collector);

	budget_reset(probing->budget);
	return error;
}

void probing_detach(struct probing *probing)
{
	if (!probing->follower.is_suspended)
		budget_switch(probing->budget, false);
	inspect_targets(&probing->follower);
	collector_detach(probing->collector);
}

uint64_t probing_deadline_ns(const struct probing *probing)
{
	return earlier_deadline(follow_deadline_ns(&probing->follower),
				budget_deadline_ns(probing->budget));
}

int probing_timer(struct probing *probing)
{
	uint64_t budget_at_ns = budget_deadline_ns(probing->budget);
	int error = follow_timer(&probing->follower);

	if (!error && budget_at_ns && monotonic_ns() >= budget_at_ns)
		error = budget_timer(probing->budget);
	return error;
}

static void add_warnings(const struct probing *probing, struct profile *profile)
{
	const struct selection *selection = &probing->selection;
	const struct follower *follower = &probing->follower;
	uint64_t children = collector_children(probing->collector) + follower->earlier_children;

	for (size_t i = 0; i < selection->warnings.count; i++)
		notes_add(&profile->warnings, "%s", selection->warnings.lines[i]);
	selection_explain_plan(selection, &profile->warnings);
	if (!profile->final)
		return;
	selection_explain_unmatched(selection, false, &profile->warnings);
	if (follower->exec_is_unseen && !follower->scope->cgroup.path)
		notes_add(&profile->warnings,
			  "the target ran another program, which ended before pmbpf "
			  "could look at it; launch that program directly");
	if (children && !follower->children)
		notes_add(&profile->warnings,
			  "the target had %" PRIu64
			  " child process%s; --children measures those too",
			  children, children == 1 ? "" : "es");
}

/* Only the user can tell whether these dangers are worth the slower exits. */
static void offer_cheaper_exits(const struct selection *selection, struct profile *profile)
{
	static const struct {
		const char *hazard, *risk;
	} offers[] = {
		{ HAZARD_CRASH_REPORT, "would cut such a backtrace, as in a crash report, short" },
		{ HAZARD_LATE_CODE, "could crash it if that code throws or switches stacks" },
		{ HAZARD_WORKER, "would crash the child if that code throws or switches stacks" },
	};
	const char *hazard = selection->planner.hazards.for_all;
	enum probe_kind return_kind = RETURN_KIND;

	if (!hazard || selection->options.exit != EXIT_AUTO || return_kind != PROBE_STEPPED ||
	    (double)profile->overhead.probes_ns <= NOTABLE_SHARE * (double)profile->elapsed_ns)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(offers); i++) {
		if (strcmp(hazard, offers[i].hazard) == 0)
			notes_add(&profile->warnings,
				  "%s, so the exits are the slower kind; --exit uretprobe costs "
				  "less, but %s",
				  hazard, offers[i].risk);
	}
}

int probing_read(struct probing *probing, struct profile *profile)
{
	add_warnings(probing, profile);
	int error = snapshot_take(&probing->selection, probing->collector, profile);
	if (!error)
		budget_describe(probing->budget, profile);
	offer_cheaper_exits(&probing->selection, profile);
	return error;
}
