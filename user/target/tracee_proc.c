#include "target/tracee_proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/system.h"
#include "target/procfs.h"
#include "target/tracee_state.h"

#define STAT_PARENT 4
#define STAT_FLAGS 9
#define FORKED_WITHOUT_EXEC 0x40
#define STAT_START_TIME 22
#define STAT_START_BRK 47
/* Below this, a null pointer with an offset should still fault. */
#define LOWEST_ADDRESS (1UL << 20)
/* What a heap, or a stack without a limit, is left to grow into. */
#define GROWTH_BYTES (64UL << 30)
#define STACK_GUARD_BYTES (256 * LARGEST_PAGE_BYTES)

static int open_memory(int id)
{
	char *path = alloc_printf("/proc/%d/mem", id);
	int fd = open(path, O_RDWR | O_CLOEXEC), error = errno;

	free(path);
	return fd < 0 ? -error : fd;
}

int tracee_refresh(struct tracee *tracee)
{
	struct procfs procfs;
	int error = procfs_open(tracee->pid, &procfs);

	if (error)
		return error == -EACCES || error == -EPERM ? TRACEE_FORBIDDEN : TRACEE_ENDED;
	procfs_close(&procfs);
	int fd = open_memory(procfs.id);

	if (fd == -ENOENT || fd == -ESRCH)
		return TRACEE_ENDED;
	if (fd < 0)
		return fd == -EMFILE ? fd : TRACEE_FORBIDDEN;
	if (tracee->memory_fd >= 0)
		close(tracee->memory_fd);
	tracee->memory_fd = fd;
	tracee->id = procfs.id;
	return 0;
}

size_t tracee_read_some(const struct tracee *tracee, uint64_t address, void *bytes, size_t size)
{
	ssize_t length = pread(tracee->memory_fd, bytes, size, (off_t)address);

	return length > 0 ? (size_t)length : 0;
}

int *proc_list(size_t *count, const char *path_format, ...)
{
	char path[PATH_MAX];
	int *ids = NULL;
	va_list args;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	DIR *folder = opendir(path);

	*count = 0;
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		long id = strtol(entry->d_name, NULL, 10);

		if (id > 0)
			*ARRAY_APPEND(ids, *count) = (int)id;
	}
	if (folder)
		closedir(folder);
	return ids;
}

int proc_namespace_depth(void)
{
	char *ids = system_line("NSpid:", "/proc/self/status");
	int depth = 0;

	for (const char *at = ids; at && (at = strchr(at, '\t')); at++)
		depth++;
	free(ids);
	return depth;
}

int proc_own_id(int id, int namespace_depth)
{
	if (!namespace_depth)
		return id;
	char *ids = system_line("NSpid:", "/proc/%d/status", id), *at = ids;

	for (int i = 0; at && i <= namespace_depth; i++)
		id = (int)strtol(at, &at, 10);
	free(ids);
	return at ? id : 0;
}

int proc_innermost_id(int id)
{
	char *ids = system_line("NSpid:", "/proc/%d/status", id);
	const char *last = ids ? strrchr(ids, '\t') : NULL;

	id = (int)system_number(alloc_string(last), 10, id);
	free(ids);
	return id;
}

int proc_self(void)
{
	return (int)system_number(system_line("Pid:", "/proc/self/status"), 10, 0);
}

bool proc_has_capability(int capability)
{
	return system_number(system_line("CapEff:", "/proc/self/status"), 16, 0) >> capability & 1;
}

char proc_state(int id)
{
	char *line = system_line("", "/proc/%d/task/%d/stat", id, id);
	const char *name_end = line ? strrchr(line, ')') : NULL;
	char state = 'X';

	if (name_end && name_end[1])
		state = name_end[2];
	free(line);
	return state;
}

bool proc_has_ended(int id)
{
	char state = proc_state(id);

	return state == 'Z' || state == 'X';
}

static uint64_t stat_field(int id, int field)
{
	return procfs_stat(&(struct procfs){ .id = id }, (enum stat_field)field);
}

uint64_t proc_start_time(int id)
{
	return stat_field(id, STAT_START_TIME);
}

/* The line is "running", or a number, six arguments unless it is -1, and then sp and pc. */
bool proc_read_sleep(struct thread *thread)
{
	char *line = system_line("", "/proc/%d/syscall", thread->id), *at = line;
	bool sleeps = line && *line != 'r';

	thread->call = (struct system_call){ .number = sleeps ? strtol(at, &at, 10) : -1 };
	for (int i = 0; thread->call.number >= 0 && i < CALL_ARGUMENTS; i++)
		thread->call.arguments[i] = strtoull(at, &at, 16);
	thread->sleep_sp = sleeps ? strtoull(at, &at, 16) : 0;
	thread->sleep_pc = sleeps ? strtoull(at, &at, 16) : 0;
	free(line);
	return sleeps;
}

static struct area parse_area(char *at)
{
	struct area area = { .start = strtoull(at, &at, 16) };

	area.end = strtoull(at + 1, &at, 16);
	area.is_readable = at[1] == 'r';
	area.is_writable = at[2] == 'w';
	area.is_executable = at[3] == 'x';
	area.is_shared = at[4] == 's';
	area.file_offset = strtoull(at + strlen(" rwxp"), &at, 16);
	unsigned major = (unsigned)strtoul(at, &at, 16);

	area.device = makedev(major, (unsigned)strtoul(at + 1, &at, 16));
	area.inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	area.is_stack = strcmp(at, "[stack]\n") == 0;
	area.is_vdso = strcmp(at, "[vdso]\n") == 0;
	return area;
}

int address_space_read_areas(int id, struct address_space *space)
{
	char *path = alloc_printf("/proc/%d/maps", id), *line = NULL;
	FILE *file = fopen(path, "re");
	size_t capacity = 0;

	*space = (struct address_space){ 0 };
	while (file && getline(&line, &capacity, file) > 0) {
		struct area area = parse_area(line);

		/* While the process changes its mappings, one can be listed twice. */
		while (space->count && space->areas[space->count - 1].end > area.start)
			space->count--;
		*ARRAY_APPEND(space->areas, space->count) = area;
	}
	if (file)
		fclose(file);
	free(line);
	free(path);
	return space->count ? 0 : TRACEE_ENDED;
}

int address_space_read(struct tracee *tracee, struct address_space *space)
{
	*space = (struct address_space){ 0 };
	int error = tracee_refresh(tracee) ?: address_space_read_areas(tracee->id, space);

	if (error)
		return error;
	uint64_t limit = (uint64_t)system_number(
		system_line("Max stack size", "/proc/%d/limits", tracee->id), 10, GROWTH_BYTES);

	space->stack_limit_bytes = limit < GROWTH_BYTES ? limit : GROWTH_BYTES;
	space->heap_start = stat_field(tracee->id, STAT_START_BRK);
	space->has_locked_memory =
		system_number(system_line("VmLck:", "/proc/%d/status", tracee->id), 10, 0);
	return 0;
}

void address_space_free(struct address_space *space)
{
	free(space->areas);
	*space = (struct address_space){ 0 };
}

const struct area *address_space_stack(const struct address_space *space)
{
	for (size_t i = space->count; i--;) {
		if (space->areas[i].is_stack)
			return &space->areas[i];
	}
	return NULL;
}

/*
 * Containers forbid kcmp(2). But the last word of the first stack is one that nothing uses, so it
 * can be changed in one process, and looked at in the other.
 */
bool proc_shares_memory(int child_id, int id)
{
	struct address_space space;
	uint64_t mark = monotonic_ns(), seen = 0;

	if (!(stat_field(child_id, STAT_FLAGS) & FORKED_WITHOUT_EXEC) ||
	    stat_field(child_id, STAT_START_STACK) != stat_field(id, STAT_START_STACK) ||
	    address_space_read_areas(child_id, &space))
		return false;
	const struct area *stack = address_space_stack(&space);
	off_t last = stack ? (off_t)(stack->end - sizeof(mark)) : 0;
	int fd = open_memory(child_id);
	uint64_t former;

	if (stack && pread(fd, &former, sizeof(former), last) > 0 &&
	    pwrite(fd, &mark, sizeof(mark), last) > 0) {
		procfs_read(&(struct procfs){ .id = id }, (uint64_t)last, &seen, sizeof(seen));
		(void)!pwrite(fd, &former, sizeof(former), last);
	}
	if (fd >= 0)
		close(fd);
	address_space_free(&space);
	return seen == mark;
}

bool tracee_is_guest(const struct tracee *tracee)
{
	int parent_id = (int)stat_field(tracee->id, STAT_PARENT);
	struct procfs parent;

	if (!(stat_field(tracee->id, STAT_FLAGS) & FORKED_WITHOUT_EXEC) ||
	    procfs_open(proc_own_id(parent_id, tracee->namespace_depth), &parent))
		return false;
	procfs_close(&parent);
	return proc_shares_memory(tracee->id, parent.id);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

static void consider(const struct room_request *request, uint64_t start, uint64_t end,
		     uint64_t *best)
{
	const uint64_t mask = LARGEST_PAGE_BYTES - 1;

	start = start > request->lowest ? start : request->lowest;
	start = ((start > LOWEST_ADDRESS ? start : LOWEST_ADDRESS) + mask) & ~mask;
	end = (end < request->highest ? end : request->highest) & ~mask;
	if (end < start || end - start < request->size)
		return;
	uint64_t place = request->near & ~mask, last = end - request->size;

	place = place < start ? start : place > last ? last : place;
	if (!*best || distance(place, request->near) < distance(*best, request->near))
		*best = place;
}

uint64_t address_space_claim(struct address_space *space, const struct room_request *request)
{
	uint64_t best = 0, start = 0, heap = space->heap_start;

	for (const struct area *above = space->areas; above < space->areas + space->count;
	     start = above++->end) {
		uint64_t end = above->start, stack = space->stack_limit_bytes + STACK_GUARD_BYTES;

		if (above->is_stack && above->end - end < stack)
			end = above->end > stack ? above->end - stack : 0;
		if (request->heap_is_unused) {
			consider(request, start, end, &best);
		} else {
			consider(request, start, end < heap ? end : heap, &best);
			consider(request, start > heap + GROWTH_BYTES ? start : heap + GROWTH_BYTES,
				 end, &best);
		}
		if (above->is_stack)
			break;
	}
	if (best) {
		*ARRAY_APPEND(space->areas, space->count) =
			(struct area){ .start = best, .end = best + request->size };
		ADDRESS_SORT(space->areas, space->count);
	}
	return best;
}
