#include "run/measurement.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"
#include "run/snapshot.h"

/* A running server may not be stalled for long. A program that pmbpf started can wait. */
#define ATTACHED_HOLD_LIMIT_NS (250 * NS_PER_MS)
#define LAUNCHED_HOLD_LIMIT_NS (5 * NS_PER_SECOND)

int measurement_open(const struct run_options *options, struct measurement *measurement)
{
	*measurement = (struct measurement){
		.options = options,
		.selection.specs = options->specs,
		.selection.regions = &options->regions,
		.selection.options = {
			.exit = options->exit,
			.no_slide = options->no_slide,
			.counts_faults = event_list_counts_faults(options->events),
			.is_unfiltered = options->children,
		},
	};
	int error = options->command ? target_launch(options->command, &measurement->target)
				     : target_attach(options->pid, &measurement->target);

	if (error)
		return error;
	/* A standard stream that is closed stays so for the program, but must not become the
	 * report. */
	for (int fd = 0; fd <= STDERR_FILENO && fd >= 0;) {
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
		if (fd > STDERR_FILENO)
			close(fd);
	}
	return output_open(&options->output, &measurement->output);
}

static int find_functions(struct measurement *measurement)
{
	struct selection *selection = &measurement->selection;
	struct target *target = &measurement->target;
	const char *tunables = getenv("GLIBC_TUNABLES");
	struct procfs procfs;
	int error = procfs_open(target->pid, &procfs);

	if (error)
		return log_error(-error, "cannot look into process %d through /proc: %s",
				 target->pid, strerror(-error));
	modules_watch(&selection->modules);
	selection->options.is_under_seccomp = procfs_is_under_seccomp(&procfs);
	selection->options.has_shadow_stack =
		procfs_has_shadow_stack(&procfs) ||
		(target->path && tunables && strstr(tunables, "SHSTK"));
	selection->options.is_unfiltered |= procfs.first_thread_is_gone;
	measurement->follower.first_thread_is_gone = procfs.first_thread_is_gone;
	if (target->path)
		error = modules_predict(&selection->modules, target->path);
	else
		modules_scan(&selection->modules, &procfs, true, &selection->warnings);
	/* A script whose interpreter is missing is a command that was not found. */
	if (error == -ENOENT)
		target->exit_status = EXIT_NOT_FOUND;
	if (!error)
		error = selection_match(selection, NULL);
	if (!error && !target->path)
		selection_resolve_ifuncs(selection, &procfs);
	procfs_close(&procfs);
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
		stat(output_path, &output);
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

static int check_names(const struct selection *selection)
{
	struct notes messages = { 0 };
	bool can_wait = modules_can_grow(&selection->modules);

	selection_explain_unmatched(selection, can_wait, &messages);
	if (!selection->row_count)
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

static int set_probes(struct measurement *measurement, const struct kernel_features *features,
		      const struct plan *plan)
{
	const struct run_options *options = measurement->options;
	struct collector_options collecting = {
		.events = options->events,
		.features = *features,
		.per_thread = options->output.per_thread,
		.children = options->children,
		.raw = options->raw,
		.paths = output_needs_paths(measurement->output),
		.slowest = options->output.view.slowest,
		.hold_limit_ns = options->command ? LAUNCHED_HOLD_LIMIT_NS : ATTACHED_HOLD_LIMIT_NS,
		.function_count = measurement->selection.count,
		.site_count = plan->count,
	};
	struct follower *follower = &measurement->follower;
	int error = collector_open(&collecting, &measurement->collector);

	if (error)
		return error;
	follower->selection = &measurement->selection;
	follower->collector = measurement->collector;
	follower->pid = measurement->target.pid;
	follower->children = options->children;
	follower->uses_multi_links = features->uprobe_multi;
	error = follow_start(follower, plan);
	if (!error)
		error = collector_follow(follower->collector, follower->pid, options->command);
	return error || options->command ? error : follow_catch_up(follower);
}

int measurement_start(struct measurement *measurement)
{
	struct selection *selection = &measurement->selection;
	struct plan plan = { 0 };
	int error = find_functions(measurement);

	if (!error)
		error = check_modules(&selection->modules, measurement->options->output.path);
	if (error)
		return error;
	log_debug("matched %zu functions", selection->count);
	struct kernel_features features = kernel_features();
	/* Its program takes time to load, and a filter is rarely lost later. */
	features.uprobe_session &= selection->options.is_unfiltered;
	selection->options.can_decline_uretprobe = features.uprobe_session;
	selection->options.seccomp_kills_uretprobes = kernel_seccomp_kills_uretprobes();
	selection_plan(selection, &plan);
	log_debug("planned %zu probes", plan.count);

	error = check_names(selection);
	if (!error)
		error = check_machine();
	if (!error)
		error = set_probes(measurement, &features, &plan);
	free(plan.sites);
	if (error)
		return error;
	log_debug("attached the probes");
	collector_start(measurement->collector);
	measurement->start_ns = monotonic_ns();
	return measurement->target.path ? target_start(&measurement->target) : 0;
}

static void add_warnings(const struct measurement *measurement, struct profile *profile)
{
	const struct selection *selection = &measurement->selection;
	uint64_t children =
		collector_children(measurement->collector) + measurement->follower.earlier_children;

	for (size_t i = 0; i < selection->warnings.count; i++)
		notes_add(&profile->warnings, "%s", selection->warnings.lines[i]);
	selection_explain_plan(selection, &profile->warnings);
	if (!profile->final)
		return;
	selection_explain_unmatched(selection, false, &profile->warnings);
	if (measurement->follower.exec_is_unseen)
		notes_add(&profile->warnings,
			  "the target ran another program, which ended before pmbpf "
			  "could look at it; launch that program directly");
	if (children && !measurement->options->children)
		notes_add(&profile->warnings,
			  "the target had %" PRIu64
			  " child process%s; --children measures those too",
			  children, children == 1 ? "" : "es");
}

static int report(struct measurement *measurement, bool final)
{
	const struct target *target = &measurement->target;
	struct profile profile = {
		.final = final,
		.elapsed_ns = monotonic_ns() - measurement->start_ns,
		.pid = target->pid,
		.has_exit_status = target->path && target->has_ended,
		.exit_status = target->exit_status,
	};

	for (size_t i = 0; i < target->command_count; i++)
		*ARRAY_APPEND(profile.command, profile.command_count) =
			alloc_string(target->command[i]);
	add_warnings(measurement, &profile);
	int error = snapshot_take(&measurement->selection, measurement->collector, &profile);
	if (!error)
		error = output_write(measurement->output, &profile);
	for (size_t i = 0;
	     final && !output_shows_warnings(measurement->output) && i < profile.warnings.count;
	     i++)
		log_warning("%s", profile.warnings.lines[i]);
	profile_free(&profile);
	return error;
}

int measurement_report(struct measurement *measurement)
{
	int error = report(measurement, false);

	measurement->cannot_report = error != 0;
	return error;
}

int measurement_finish(struct measurement *measurement)
{
	/* The report does not wait for the probes to be gone, nor the target for the report. */
	collector_detach(measurement->collector);
	int error = measurement->cannot_report ? -EIO : report(measurement, true);

	log_debug("reported");
	/* This, too, waits for a grace period, which it can share with the probes. */
	modules_unwatch(&measurement->selection.modules);
	collector_close(measurement->collector);
	measurement->collector = NULL;
	output_close(measurement->output);
	measurement->output = NULL;
	log_debug("detached");
	return error;
}

void measurement_close(struct measurement *measurement)
{
	collector_close(measurement->collector);
	output_close(measurement->output);
	selection_free(&measurement->selection);
	target_close(&measurement->target);
}
