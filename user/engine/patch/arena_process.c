/* What the hook is told of its own process. */
#include "engine/patch/arena_state.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "core/alloc.h"
#include "core/system.h"
#include "symbols/elf/bytes.h"
#include "target/tracee_proc.h"

#define MAX_PTHREAD_BYTES 8192
#define USUAL_STACK_BYTES (8 << 20)
/* With no limit, other mappings come to lie where the stack might have grown. */
#define MAX_STACK_BYTES (1ULL << 30)

static bool read_variable(struct image *image, const char *name, void *value, size_t size)
{
	uint64_t vaddr;

	if (!image_find_object(image, name, &vaddr) || image_bytes(image, vaddr).size < size)
		return false;
	memcpy(value, image_bytes(image, vaddr).data, size);
	return true;
}

/* glibc describes its threads to debuggers. On arm64, a thread pointer points past its struct. */
static int32_t tid_offset_in(struct image *image)
{
	struct {
		uint32_t bits, count, offset;
	} field;
	uint32_t size;

	if (!read_variable(image, "_thread_db_pthread_tid", &field, sizeof(field)) ||
	    !read_variable(image, "_thread_db_sizeof_pthread", &size, sizeof(size)) ||
	    field.bits != 32 || size > MAX_PTHREAD_BYTES || field.offset >= size ||
	    field.offset % 4)
		return 0;
	return (int32_t)field.offset - (NATIVE_MACHINE == EM_AARCH64 ? (int32_t)size : 0);
}

static bool has_soname(const struct module *module, const char *start)
{
	const char *soname = module->code->info->soname;

	return soname && strncmp(soname, start, strlen(start)) == 0;
}

/* Before a program's first instruction, only its loader tells which C library it will have. */
static int32_t find_tid_offset(const struct modules *modules, const struct procfs *procfs)
{
	size_t count = 0;
	struct mapping *mappings = procfs_mappings(procfs, &count);
	bool awaits_glibc = false;
	int32_t offset = 0;

	for (size_t i = 0; !offset && i < count; i++) {
		const struct module *module = modules_find(modules, &mappings[i]);

		if (!module || !module->code || module->is_stale)
			continue;
		awaits_glibc |= has_soname(module, "ld-linux");
		/* Go makes threads of its own, unless it has cgo. */
		if (module->code->info->is_go &&
		    !image_find(module->code->image, "x_cgo_init", NULL)) {
			awaits_glibc = false;
			break;
		}
		if (has_soname(module, "libc.so") || (!i && !module->code->info->interpreter))
			offset = tid_offset_in(module->code->image);
	}
	for (size_t i = 0; !offset && awaits_glibc && i < modules->count; i++) {
		const struct module *module = modules->items[i];

		if (module->code && !module->is_stale && has_soname(module, "libc.so"))
			offset = tid_offset_in(module->code->image);
	}
	mappings_free(mappings, count);
	return offset;
}

static void find_first_stack(const struct procfs *procfs, struct hook_settings *settings)
{
	struct address_space space;

	if (address_space_read_areas(procfs->id, &space))
		return;
	const struct area *stack = address_space_stack(&space);
	char *limit = system_line("Max stack size", "/proc/%d/limits", procfs->id);
	uint64_t most_bytes = limit ? strtoull(limit, NULL, 10) : USUAL_STACK_BYTES;

	if (!most_bytes || most_bytes > MAX_STACK_BYTES)
		most_bytes = MAX_STACK_BYTES;
	if (stack) {
		uint64_t below = stack == space.areas ? 0 : stack[-1].end;

		settings->first_stack_bytes = MIN(most_bytes, stack->end - below);
		settings->first_stack = stack->end - settings->first_stack_bytes;
	}
	free(limit);
	address_space_free(&space);
}

int arena_settings(struct arena *arena, int pid, uint64_t hook_address,
		   struct hook_settings *settings)
{
	struct key key = { (uint64_t)pid, 0 };
	struct procfs procfs;

	if (procfs_open(pid, &procfs))
		return -ESRCH;
	struct prepared *prepared = map_find_or_add(&arena->prepared, key, sizeof(*prepared));
	char *ids = system_line("NStgid:", "/proc/%d/status", procfs.id);
	const char *innermost = ids ? strrchr(ids, '\t') : NULL;
	/* That mode takes the cycle counter away. */
	bool is_strict = system_number(system_line("Seccomp:", "/proc/%d/status", procfs.id), 10,
				       0) == SECCOMP_MODE_STRICT;
	char *name = system_line("", "/proc/%d/comm", procfs.id);

	snprintf(prepared->name, sizeof(prepared->name), "%s", name ? name : "");
	free(name);
	prepared->hook_address = hook_address;
	prepared->has_own_ids = innermost && strtol(innermost, NULL, 10) != pid;
	*settings = arena->settings;
	settings->pid = (uint32_t)pid;
	settings->tid_offset = find_tid_offset(&arena->context.tracker->modules, &procfs);
	find_first_stack(&procfs, settings);
	free(ids);
	procfs_close(&procfs);
	return is_strict ? TRACEE_STRICT : 0;
}
