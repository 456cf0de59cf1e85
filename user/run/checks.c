#include "run/checks.h"

#include <errno.h>
#include <sys/stat.h>

#include "core/log.h"
#include "core/rights.h"
#include "engine/names.h"
#include "hook.h"
#include "symbols/elf/symbol_files.h"
#include "target/procfs.h"
#include "target/rescan.h"

int check_modules(const struct modules *modules, const struct run_options *options)
{
	struct stat output = { 0 };

	if (options->output.path)
		rights_stat(options->output.path, &output);
	for (size_t i = 0; !options->is_dry_run && i < modules->count; i++) {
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

/* The kernel would run the file's instruction, and go on in the middle of a jump. */
int check_unpatched(const struct scope *scope, const struct run_options *options)
{
	bool sets_uprobes = options->engine.probe && !options->engine.patch && !options->is_dry_run;
	struct procfs procfs;

	for (size_t i = 0; sets_uprobes && !options->force && i < scope->count; i++) {
		if (procfs_open(scope->pids[i], &procfs))
			continue;
		bool is_patched = procfs_maps_memfd(&procfs, HOOK_SHARED_NAME);

		procfs_close(&procfs);
		if (is_patched)
			return log_error(
				EBUSY,
				"process %d is patched by another pmbpf, and a uprobe on a patch "
				"could crash it; end that pmbpf first, or if it has been killed, "
				"use "
				"--engine patch, which takes out what it left",
				scope->pids[i]);
	}
	return 0;
}

static int report_misfits(const struct modules *modules, const struct run_options *options)
{
	struct notes errors = { 0 }, warnings = { 0 };
	bool is_open =
		options->children || options->scope.cgroup || modules->facts.has_unreadable_code;
	int error = 0;

	symbol_files_explain(options->symbols, &errors, &errors);
	if (errors.count && !options->is_dry_run && (is_open || modules_can_grow(modules))) {
		notes_free(&errors);
		symbol_files_explain(options->symbols,
				     is_open || modules_can_exec(modules) ? &warnings : &errors,
				     &warnings);
	}
	for (size_t i = 0; i < errors.count; i++)
		error = log_error(EINVAL, "%s", errors.lines[i]);
	for (size_t i = 0; !error && i < warnings.count; i++)
		log_warning("%s", warnings.lines[i]);
	if (!error && warnings.count)
		log_note("more code can come, so a symbol file is also tried on each new file");
	notes_free(&errors);
	notes_free(&warnings);
	return error;
}

int check_symbol_files(const struct tracker *tracker, const struct run_options *options)
{
	struct modules modules = { .symbol_files = options->symbols, .watch_fd = -1 };

	if (!options->symbols)
		return 0;
	if (tracker->options.reads_code)
		return report_misfits(&tracker->modules, options);
	/* The sampler opens a file only when a sample falls in it. */
	int error = rescan_preview(tracker->scope, &modules);

	if (!error && modules.count)
		error = report_misfits(&modules, options);
	modules_free(&modules);
	return error;
}

int check_names(const struct selection *selection, const struct scope_options *scope)
{
	struct notes messages = { 0 };
	bool can_wait = scope->cgroup || modules_can_grow(selection->modules);

	if (names_check_values(selection, can_wait))
		return -EINVAL;
	names_explain(selection, can_wait, &messages);
	if (!selection->row_count && !(scope->command && selection->modules->is_main_awaited))
		selection_explain(selection, &messages);
	for (size_t i = 0; !can_wait && messages.count && i < selection->warnings->count; i++)
		log_warning("%s", selection->warnings->lines[i]);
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
