#include "run/follow.h"

#include <limits.h>
#include <link.h>
#include <stdlib.h>

#include "core/log.h"
#include "core/system.h"
#include "plan/traits.h"

/* After an exec that no hook saw, the loader gets this long to map the libraries. */
#define RESCAN_AFTER_EXEC_NS (20 * NS_PER_MS)
/* Most children exec within this time, which takes their probes away. */
#define SWEEP_AFTER_FORK_NS (100 * NS_PER_MS)
#define SWEEP_DURATION_NS NS_PER_SECOND
#define RESCAN_INTERVAL_NS (250 * NS_PER_MS)

static int hook_function(struct follower *follower, struct image *image, const char *name,
			 uint64_t cookie)
{
	const struct symbol *symbol = image_find(image, name, NULL);

	return symbol ? collector_hook(follower->collector, image, symbol->vaddr, cookie, false)
		      : 0;
}

static int hook_loader(struct follower *follower, struct image *image)
{
	const struct symbol *symbol = image_find(image, "_dl_debug_state", NULL);
	uint64_t cookie = NOTICE_LOADER, vaddr;

	if (symbol && image_find_object(image, "_r_debug", &vaddr))
		cookie |= (vaddr + offsetof(struct r_debug, r_state) - symbol->vaddr)
			  << HOLD_DISTANCE_SHIFT;
	return hook_function(follower, image, "_dl_debug_state", cookie);
}

static int set_hooks(struct follower *follower)
{
	const struct modules *modules = &follower->selection->modules;
	bool execs = false, ends_threads = false;
	int error = 0;

	for (size_t i = 0; i < modules->count; i++) {
		if (!modules->items[i]->is_present)
			continue;
		execs |= traits_of(modules->items[i]->code)->execs;
		ends_threads |= traits_of(modules->items[i]->code)->ends_threads;
	}
	for (size_t i = 0; !error && !follower->has_no_hooks && i < modules->count; i++) {
		if (!modules->items[i]->is_present)
			continue;
		struct image *image = modules->items[i]->code->image;

		error = hook_loader(follower, image);
		uint64_t execve_vaddr = traits_of(modules->items[i]->code)->execve_vaddr;
		if (!error && execve_vaddr && (execs || follower->children))
			error = collector_hook(follower->collector, image, execve_vaddr,
					       NOTICE_BEFORE_EXEC, false);
		if (!error && ends_threads && !follower->uses_multi_links &&
		    !follower->selection->options.is_unfiltered)
			error = hook_function(follower, image, "pthread_exit", NOTICE_THREAD_EXIT);
	}
	return error;
}

static int replan(struct follower *follower)
{
	struct selection *selection = follower->selection;
	struct plan plan;

	selection_plan(selection, &plan);
	log_debug("planned again: %zu probes for %zu functions", plan.count, selection->row_count);
	int error = collector_apply(follower->collector, &plan, &selection->warnings);
	free(plan.sites);
	return error ? error : set_hooks(follower);
}

static int update(struct follower *follower, bool has_learned)
{
	struct selection *selection = follower->selection;
	bool has_changed = selection->modules.has_changed;

	selection->modules.has_changed = false;
	if (has_learned || (has_changed && selection_needs_plan(selection)))
		return replan(follower);
	return has_changed ? set_hooks(follower) : 0;
}

static void say_unfiltered(struct follower *follower)
{
	notes_add(&follower->selection->warnings,
		  "%s, the probes have no pid filter: other processes that map the probed files "
		  "are not counted, but take the traps too",
		  follower->children ? "with --children"
				     : "as the target's first thread has exited");
}

static void poll_instead_of_hooks(struct follower *follower)
{
	follower->has_no_hooks = true;
	follower->rescan_pid = follower->pid;
	follower->rescan_at_ns = monotonic_ns() + RESCAN_INTERVAL_NS;
}

/* The kernel's pid filter compares with the first thread's memory, which that thread gives up. */
static int drop_filter(struct follower *follower)
{
	struct plan_options *options = &follower->selection->options;

	if (options->is_unfiltered)
		return 0;
	options->is_unfiltered = true;
	say_unfiltered(follower);
	poll_instead_of_hooks(follower);
	int error = replan(follower);
	return error ? error : collector_filter(follower->collector, NULL, 0);
}

static int restore_filter(struct follower *follower)
{
	if (!follower->must_filter_again)
		return 0;
	follower->must_filter_again = follower->first_thread_is_gone = false;
	follower->selection->options.is_unfiltered = follower->has_no_hooks = false;
	return collector_filter(follower->collector, &follower->pid, 1);
}

static int look_at_modules(struct follower *follower, int pid)
{
	struct selection *selection = follower->selection;
	struct procfs procfs;

	if (procfs_open(pid, &procfs))
		return 0;
	follower->exec_is_unseen = false;
	modules_scan(&selection->modules, &procfs, !follower->children, &selection->warnings);
	int error = selection_match(selection, NULL);
	bool learned = selection_resolve_ifuncs(selection, &procfs);
	procfs_close(&procfs);
	return error ? error : update(follower, learned);
}

static int on_modules_changed(struct follower *follower, const struct notice *notice)
{
	int error = follower->first_thread_is_gone && !follower->must_filter_again
			    ? drop_filter(follower)
			    : restore_filter(follower);

	return error ? error : look_at_modules(follower, (int)notice->pid);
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

		return loader ? hook_loader(follower, loader->code->image) : 0;
	}
	modules_mark_present(&selection->modules, program);
	int error = selection_match(selection, NULL);
	return error ? error : update(follower, false);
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
	if (program)
		error = prepare_program(follower, &procfs, program);
	/* The filter will die with the first thread, so the new program's start is hooked without.
	 */
	if (!error && program && notice->tid != notice->pid && !follower->children)
		error = collector_hook(follower->collector, program->code->image,
				       image_info(program->code->image)->entry_vaddr, NOTICE_START,
				       true);
	follower->exec_was_announced = program != NULL;
	procfs_close(&procfs);
	return error;
}

static int after_exec(struct follower *follower, const struct notice *notice)
{
	bool announced = follower->exec_was_announced;

	follower->exec_was_announced = false;
	follower->must_filter_again = notice->value && !follower->children;
	if (announced)
		return 0;
	follower->exec_is_unseen = true;
	follower->rescan_pid = (int)notice->pid;
	follower->rescan_at_ns = monotonic_ns() + RESCAN_AFTER_EXEC_NS;
	if (follower->must_filter_again)
		notes_add(&follower->selection->warnings,
			  "a thread ran another program unannounced, so its first calls may be "
			  "missing");
	return restore_filter(follower);
}

/* A multi link's probes stay in place without the filter, until something detaches a probe there.
 */
static int on_first_thread_gone(struct follower *follower)
{
	if (follower->children || follower->exec_was_announced)
		return 0;
	follower->first_thread_is_gone = true;
	if (follower->uses_multi_links &&
	    monotonic_ns() > follower->swept_at_ns + SWEEP_DURATION_NS)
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
	int error = follower->first_thread_is_gone ? drop_filter(follower) : 0;
	return error ? error : replan(follower);
}

static int on_notice(struct follower *follower, const struct notice *notice)
{
	log_debug("notice %u from thread %u of process %u", notice->type, notice->tid, notice->pid);
	switch ((enum notice_type)notice->type) {
	case NOTICE_LOADER:
	case NOTICE_START:
		return on_modules_changed(follower, notice);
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
		return on_first_thread_gone(follower);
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
		follower->rescan_pid = follower->pid;
		follower->rescan_at_ns = monotonic_ns() + RESCAN_INTERVAL_NS;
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
static int rescan(struct follower *follower)
{
	size_t before = follower->selection->row_count;
	int error = look_at_modules(follower, follower->rescan_pid);

	follower->rescan_at_ns = follower->has_no_hooks ? monotonic_ns() + RESCAN_INTERVAL_NS : 0;
	if (follower->selection->row_count > before)
		notes_add(&follower->selection->warnings,
			  "some code was found only once it was running, so its first calls may be "
			  "missing");
	return error;
}

uint64_t follow_deadline_ns(const struct follower *follower)
{
	return earlier_deadline(follower->rescan_at_ns, follower->sweep_at_ns);
}

static int do_what_is_due(struct follower *follower)
{
	uint64_t now_ns = monotonic_ns();

	if (follower->rescan_at_ns && now_ns >= follower->rescan_at_ns)
		return rescan(follower);
	if (!follower->sweep_at_ns || now_ns < follower->sweep_at_ns)
		return 0;
	follower->sweep_at_ns = 0;
	/* Once the filter is dead, a sweep would take the probes out of the target too. */
	if (follower->first_thread_is_gone || follower->must_filter_again)
		return 0;
	follower->swept_at_ns = now_ns;
	return collector_sweep(follower->collector);
}

int follow_timer(struct follower *follower)
{
	int error = do_what_is_due(follower);

	collector_settle(follower->collector);
	return error;
}

int follow_start(struct follower *follower, const struct plan *plan)
{
	struct selection *selection = follower->selection;
	int error = collector_filter(follower->collector, &follower->pid,
				     selection->options.is_unfiltered ? 0 : 1);

	if (selection->options.is_unfiltered)
		say_unfiltered(follower);
	if (follower->first_thread_is_gone && !follower->children)
		poll_instead_of_hooks(follower);
	if (!error)
		error = collector_apply(follower->collector, plan, &selection->warnings);
	selection->modules.has_changed = false;
	return error ? error : set_hooks(follower);
}

static int follow_child(struct follower *follower, int pid)
{
	struct procfs procfs;
	int error = collector_follow(follower->collector, pid, false);

	if (error)
		return error;
	if (procfs_open(pid, &procfs)) {
		collector_unfollow(follower->collector, pid);
		return 0;
	}
	procfs_close(&procfs);
	return look_at_modules(follower, pid);
}

int follow_catch_up(struct follower *follower)
{
	size_t count;
	int *descendants = procfs_descendants(follower->pid, &count);
	int error = look_at_modules(follower, follower->pid);

	follower->earlier_children = count;
	for (size_t i = 0; !error && follower->children && i < count; i++)
		error = follow_child(follower, descendants[i]);
	free(descendants);
	return error;
}
