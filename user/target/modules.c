#include "target/modules.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "code/withheld.h"
#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"
#include "core/system.h"
#include "symbols/elf/needed.h"
#include "symbols/elf/symbol_files.h"
#include "target/files.h"

/* As the kernel allows. */
#define MAX_SCRIPT_DEPTH 5

static void watch_file(const struct modules *modules, struct module *module, int fd)
{
	char *path = descriptor_path(fd);

	if (modules->watch_fd >= 0)
		module->watch = inotify_add_watch(modules->watch_fd, path, IN_MODIFY | IN_ONESHOT);
	free(path);
}

void modules_watch(struct modules *modules)
{
	modules->watch_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
}

void modules_unwatch(struct modules *modules)
{
	if (modules->watch_fd >= 0)
		close(modules->watch_fd);
	modules->watch_fd = -1;
}

struct module *modules_next_stale(struct modules *modules)
{
	struct inotify_event event;

	while (modules->watch_fd >= 0 && read(modules->watch_fd, &event, sizeof(event)) > 0) {
		for (size_t i = 0; event.mask & IN_MODIFY && i < modules->count; i++) {
			struct module *module = modules->items[i];

			if (module->watch != event.wd || !module->code)
				continue;
			module->is_stale = true;
			module->is_present = module->is_measured = module->is_matched = false;
			return module;
		}
	}
	return NULL;
}

/* Adds the file if it is new, with no code yet. */
static struct module *module_of(struct modules *modules, int fd, bool *is_new)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	*is_new = false;
	for (size_t i = 0; i < modules->count; i++) {
		if (!modules->items[i]->is_stale && modules->items[i]->device == status.st_dev &&
		    modules->items[i]->inode == status.st_ino)
			return modules->items[i];
	}
	struct module *module = alloc_zeroed(1, sizeof(*module));
	module->device = status.st_dev;
	module->inode = status.st_ino;
	module->size = (uint64_t)status.st_size;
	watch_file(modules, module, fd);
	*is_new = true;
	modules->in_use = alloc_one_more(modules->in_use, modules->count, sizeof(struct code *));
	return *ARRAY_APPEND(modules->items, modules->count) = module;
}

static void set_image(const struct modules *modules, struct module *module, struct image *image)
{
	symbol_files_offer(modules->symbol_files, image);
	module->code = code_new(image);
	module->build_id = image_build_id(image);
}

/* Takes over `fd`. Sets `*why` for a new file that cannot be read. `procfs` may be NULL. */
static struct module *add_file(struct modules *modules, int fd, const char *path,
			       const struct procfs *procfs, char **why)
{
	bool is_new;
	struct module *module = module_of(modules, fd, &is_new);
	struct image *image;

	*why = NULL;
	if (!is_new) {
		close(fd);
	} else if (!image_open(fd, path, procfs ? procfs->root_fd : -1, &image, why)) {
		image_set_account(image, procfs ? procfs->account : NULL);
		set_image(modules, module, image);
	}
	return module;
}

void modules_mark_present(struct modules *modules, struct module *module)
{
	if (module->code && !module->is_present) {
		modules->arrivals++;
		module->code->loads++;
	}
	module->is_present = module->code != NULL;
}

void modules_mark_unreadable(struct modules *modules)
{
	modules->changes += !modules->facts.has_unreadable_code;
	modules->facts.has_unreadable_code = true;
}

void modules_mark_started(struct modules *modules)
{
	for (size_t i = 0; i < modules->count; i++) {
		if (modules->items[i]->is_present)
			modules->items[i]->code->has_started = true;
	}
	modules->changes++;
}

void modules_mark_unstarted(struct modules *modules, bool all)
{
	for (size_t i = 0; i < modules->count; i++) {
		struct module *module = modules->items[i];

		if (!module->code || !module->code->has_started || (module->is_present && !all))
			continue;
		module->code->has_started = false;
		modules->changes += module->is_measured &&
				    (module->code->moved_count || withheld_at_start(module->code));
	}
}

/* Follows scripts to their interpreter. `*path` is replaced by that of the file that was tried
 * last. */
static int open_through_scripts(struct modules *modules, const struct procfs *procfs, char **path)
{
	for (int depth = 0; depth <= MAX_SCRIPT_DEPTH; depth++) {
		int fd = procfs ? procfs_open_path(procfs, *path) : open_regular_file(-1, *path);
		char *interpreter = fd < 0 ? NULL : files_interpreter(fd);

		if (!interpreter)
			return fd;
		close(fd);
		free(*path);
		*path = interpreter;
		modules->has_script = true;
	}
	return -ELOOP;
}

static void add_libraries(struct modules *modules, struct image *program)
{
	struct image **libraries;
	size_t count;

	needed_open(program, &libraries, &count);
	for (size_t i = 0; i < count; i++) {
		bool is_new;
		struct module *module = module_of(modules, image_info(libraries[i])->fd, &is_new);

		if (is_new)
			set_image(modules, module, libraries[i]);
		else
			image_close(libraries[i]);
		modules_mark_present(modules, module);
	}
	free(libraries);
}

int modules_predict(struct modules *modules, const char *path)
{
	char *tried = alloc_string(path), *real_path = NULL, *why = NULL;
	int fd = open_through_scripts(modules, NULL, &tried), error = 0;

	if (fd < 0) {
		error = log_error(-fd, "cannot read %s%s: %s%s",
				  modules->has_script ? "the script's interpreter " : "", tried,
				  fd == -EINVAL ? "not a regular file" : strerror(-fd),
				  rights_advice(-fd));
		goto out;
	}
	real_path = files_path(fd);
	struct module *module = add_file(modules, fd, real_path, NULL, &why);
	if (!module->code) {
		error = log_error(ENOEXEC,
				  "%s %s; pmbpf measures 64-bit ELF programs, and scripts "
				  "that start with #!",
				  tried, why);
		goto out;
	}
	modules_mark_present(modules, module);
	add_libraries(modules, module->code->image);
out:
	free(why);
	free(real_path);
	free(tried);
	return error;
}

struct module *modules_open_program(struct modules *modules, const struct procfs *procfs,
				    const char *path)
{
	char *tried = alloc_string(path), *why;
	int fd = open_through_scripts(modules, procfs, &tried);

	free(tried);
	if (fd < 0)
		return NULL;
	char *real_path = files_path(fd);
	struct module *module = add_file(modules, fd, real_path, procfs, &why);
	free(real_path);
	free(why);
	return module->code ? module : NULL;
}

static struct module *open_mapping(struct modules *modules, const struct procfs *procfs,
				   const struct mapping *mapping, struct notes *warnings)
{
	int fd = procfs_open_mapping(procfs, mapping);
	char *why;

	/* It may have been unmapped meanwhile, or be a device's memory. */
	if (fd < 0 && fd != -ENOENT && fd != -ESRCH && fd != -EINVAL) {
		modules_mark_unreadable(modules);
		notes_add(warnings, "%s is not searched: %s%s", mapping->path, strerror(-fd),
			  fd == -EPERM || fd == -EACCES
				  ? "; without root that takes CAP_DAC_READ_SEARCH and "
				    "CAP_CHECKPOINT_RESTORE"
				  : "");
	}
	if (fd < 0)
		return NULL;
	struct module *module = add_file(modules, fd, mapping->path, procfs, &why);
	/* A compiler at run time maps its code from a file that is no ELF, and has no name. */
	if (why && strncmp(mapping->path, "/memfd:", strlen("/memfd:")) != 0)
		notes_add(warnings, "%s is not searched: it %s", mapping->path, why);
	free(why);
	module->mapped_device = mapping->device;
	module->mapped_inode = mapping->inode;
	return module;
}

static struct module *add_mapping(struct modules *modules, const struct procfs *procfs,
				  const struct mapping *mapping, struct notes *warnings)
{
	struct module *module = NULL;

	if (!mapping->inode)
		return NULL;
	/* A module's file stays open, so its number is not reused. Subvolumes share numbers,
	 * though. */
	for (size_t i = 0; !module && i < modules->count; i++) {
		struct module *known = modules->items[i];

		if (known->mapped_inode == mapping->inode &&
		    known->mapped_device == mapping->device && known->code && !known->is_stale &&
		    strcmp(image_info(known->code->image)->path, mapping->path) == 0)
			module = known;
	}
	if (!module)
		module = open_mapping(modules, procfs, mapping, warnings);
	return module && module->code ? module : NULL;
}

const struct module *modules_find(const struct modules *modules, const struct mapping *mapping)
{
	for (size_t i = 0; mapping->inode && i < modules->count; i++) {
		const struct module *module = modules->items[i];
		/* A static program that was launched has never been scanned. */
		uint64_t device = module->mapped_inode ? module->mapped_device : module->device;
		uint64_t inode = module->mapped_inode ? module->mapped_inode : module->inode;

		if (module->code && !module->is_stale && device == mapping->device &&
		    inode == mapping->inode)
			return module;
	}
	return NULL;
}

/*
 * By the mapping that holds the start of its code. If that has been moved, by the lowest: a later
 * one may be a second view of the file, as V8 makes.
 */
static bool find_load_bias(struct module *module, const struct mapping *mappings,
			   struct module *const *found, size_t count)
{
	const struct image *image = module->code->image;
	const struct image_info *info = image_info(image);
	const struct mapping *lowest = NULL;
	uint64_t vaddr = info->code_count ? info->code[0].start : 0, file_offset = 0;

	image_file_offset(image, vaddr, &file_offset);
	for (const struct mapping *at = mappings; at < mappings + count; at++) {
		if (found[at - mappings] != module)
			continue;
		if (file_offset - at->file_offset < at->end - at->start) {
			module->load_bias = at->start + (file_offset - at->file_offset) - vaddr;
			return true;
		}
		if (!lowest || at->start < lowest->start)
			lowest = at;
	}
	if (!lowest || !image_vaddr(image, lowest->file_offset, &vaddr))
		return false;
	module->load_bias = lowest->start - vaddr;
	return true;
}

/* Notes where something else is mapped in the place of the module's code. */
static void find_moved(struct modules *modules, struct module *module,
		       const struct mapping *mappings, struct module *const *found, size_t count,
		       bool only)
{
	struct code *code = module->code;
	const struct image_info *info = image_info(code->image);
	struct image_range *moved = NULL;
	size_t moved_count = 0;

	for (size_t i = 0; info->code_count && i < count; i++) {
		uint64_t start = mappings[i].start - module->load_bias;
		uint64_t end = mappings[i].end - module->load_bias;

		if (found[i] != module && start < info->code[info->code_count - 1].end &&
		    end > info->code[0].start)
			*ARRAY_APPEND(moved, moved_count) = (struct image_range){ start, end };
	}
	if (!moved_count && !only)
		return;
	modules->changes += moved_count != code->moved_count;
	free(code->moved);
	code->moved = moved;
	code->moved_count = moved_count;
}

void modules_scan(struct modules *modules, const struct procfs *procfs, bool only,
		  struct notes *warnings)
{
	size_t count;
	struct mapping *mappings = procfs_mappings(procfs, &count);
	struct module **found = alloc_zeroed(count, sizeof(struct module *));

	for (size_t i = 0; i < count; i++) {
		found[i] = add_mapping(modules, procfs, &mappings[i], warnings);
		if (found[i])
			modules_mark_present(modules, found[i]);
	}
	for (size_t i = 0; only && count && i < modules->count; i++)
		modules->items[i]->is_present = false;
	for (size_t i = 0; i < count; i++) {
		if (!found[i])
			continue;
		found[i]->is_present = true;
		if (find_load_bias(found[i], mappings, found, count))
			find_moved(modules, found[i], mappings, found, count, only);
	}
	free(found);
	mappings_free(mappings, count);
}

static bool can_bring_code(const struct modules *modules, bool by_loading)
{
	for (size_t i = 0; i < modules->count; i++) {
		struct module *module = modules->items[i];

		if (module->is_present &&
		    ((by_loading && module_hazards_of(module->code)->loads_code) ||
		     module_hazards_of(module->code)->execs))
			return true;
	}
	return modules->has_script || modules->has_unpredicted;
}

bool modules_can_exec(const struct modules *modules)
{
	return can_bring_code(modules, false);
}

bool modules_can_grow(const struct modules *modules)
{
	return can_bring_code(modules, true);
}

struct program modules_in_use(const struct modules *modules)
{
	struct program program = { .modules = modules->in_use };

	for (size_t i = 0; i < modules->count; i++) {
		if (modules->items[i]->is_present || modules->items[i]->is_measured)
			modules->in_use[program.count++] = modules->items[i]->code;
	}
	return program;
}

bool modules_withhold(const struct modules *modules, struct code *code, uint64_t vaddr)
{
	struct program program = modules_in_use(modules);

	return withheld_why(&program, &modules->facts, code, vaddr, vaddr + 1);
}

void modules_describe(const struct modules *modules, struct profile *profile)
{
	for (size_t i = 0; i < modules->count; i++) {
		const struct module *module = modules->items[i];

		if (module->code)
			*ARRAY_APPEND(profile->modules, profile->module_count) =
				(struct profile_module){
					alloc_string(image_info(module->code->image)->path),
					alloc_string(module->build_id),
				};
	}
}

void modules_free(struct modules *modules)
{
	for (size_t i = 0; i < modules->count; i++) {
		struct code *code = modules->items[i]->code;
		struct image *image = code ? code->image : NULL;

		code_free(code);
		image_close(image);
		free(modules->items[i]->build_id);
		free(modules->items[i]);
	}
	free(modules->items);
	free(modules->in_use);
	modules_unwatch(modules);
}
