#include "target/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/rights.h"
#include "core/system.h"

#define DELETED_MARK " (deleted)"
#define HUGE_PAGES "/anon_hugepage" DELETED_MARK

static int open_entry(int id, const char *name, int flags)
{
	char *path = alloc_printf("/proc/%d/%s", id, name);
	int fd = open(path, flags | O_CLOEXEC), error = errno;

	free(path);
	return fd < 0 ? -error : fd;
}

static char *read_link(int id, const char *name)
{
	char *path = alloc_printf("/proc/%d/%s", id, name), target[PATH_MAX];
	ssize_t length = readlink(path, target, sizeof(target));

	free(path);
	return alloc_printf("%.*s", length > 0 ? (int)length : 0, target);
}

/* Of the four ids on such a line, the last is the one that counts for files. */
static long long file_system_id(const char *key, int id)
{
	char *line = system_line(key, "/proc/%d/status", id);
	const char *last = line ? strrchr(line, '\t') : NULL;
	long long number = system_number(alloc_string(last), 10, -1);

	free(line);
	return number;
}

static struct account *read_account(int id)
{
	long long user = file_system_id("Uid:", id), group = file_system_id("Gid:", id);
	char *groups = system_line("Groups:", "/proc/%d/status", id);
	struct account *account = NULL;

	if (user >= 0 && group >= 0 && groups) {
		account = alloc_zeroed(1, sizeof(*account));
		*account = (struct account){ .user = (uid_t)user, .group = (gid_t)group };
		for (char *at = groups; *(at += strspn(at, " ")); at += strcspn(at, " "))
			*ARRAY_APPEND(account->groups, account->group_count) =
				(gid_t)strtoul(at, NULL, 10);
	}
	free(groups);
	return account;
}

/* A thread that has exited has no root, and a kernel thread no program. */
static int open_thread(int id, struct procfs *procfs)
{
	int program_fd = open_entry(id, "exe", O_PATH);

	if (program_fd < 0)
		return program_fd;
	close(program_fd);
	procfs->id = id;
	procfs->root_fd = open_entry(id, "root", O_PATH | O_DIRECTORY);
	if (procfs->root_fd < 0)
		return procfs->root_fd;
	procfs->account = rights_have_invoker() ? read_account(id) : NULL;
	return 0;
}

int procfs_open(int pid, struct procfs *procfs)
{
	int pidfd = pidfd_open(pid, 0);

	*procfs = (struct procfs){ .pid = pid, .root_fd = -1 };
	if (pidfd < 0)
		return -ESRCH;
	int id = (int)system_number(system_line("Pid:", "/proc/self/fdinfo/%d", pidfd), 10, -1);
	close(pidfd);
	int error = open_thread(id, procfs);
	if (!error)
		return 0;

	int tasks_fd = open_entry(id, "task", O_RDONLY | O_DIRECTORY);
	DIR *tasks = tasks_fd < 0 ? NULL : fdopendir(tasks_fd);
	if (!tasks)
		return error;
	for (struct dirent *task; error && (task = readdir(tasks));) {
		if (task->d_name[0] != '.')
			error = open_thread((int)strtol(task->d_name, NULL, 10), procfs);
	}
	closedir(tasks);
	procfs->first_thread_is_gone = true;
	return error;
}

void procfs_close(struct procfs *procfs)
{
	if (procfs->root_fd >= 0)
		close(procfs->root_fd);
	account_free(procfs->account);
	procfs->root_fd = -1;
	procfs->account = NULL;
}

int procfs_open_path(const struct procfs *procfs, const char *path)
{
	char *absolute = procfs_absolute(procfs, path);
	int fd = open_regular_file_as(procfs->account, procfs->root_fd, absolute);

	free(absolute);
	return fd;
}

/* Takes an executable mapping, or any of `program`, which may be NULL. */
static bool parse_mapping(char *line, const char *program, struct mapping *mapping)
{
	char *at;

	mapping->start = strtoull(line, &at, 16);
	mapping->end = strtoull(at + 1, &at, 16);
	if (strlen(at) < sizeof(" rwxp"))
		return false;
	mapping->is_data = at[3] != 'x';
	mapping->file_offset = strtoull(at + strlen(" rwxp"), &at, 16);
	unsigned major = (unsigned)strtoul(at, &at, 16);
	mapping->device = makedev(major, (unsigned)strtoul(at + (*at == ':'), &at, 16));
	mapping->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	at[strcspn(at, "\n")] = '\0';
	mapping->path = at;
	if (*at != '/' || strcmp(at, HUGE_PAGES) == 0)
		mapping->inode = 0;
	return !mapping->is_data || (program && strcmp(at, program) == 0);
}

struct mapping *procfs_mappings(const struct procfs *procfs, size_t *count)
{
	int fd = open_entry(procfs->id, "maps", O_RDONLY);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char *program = read_link(procfs->id, "exe"), *line = NULL;
	struct mapping *mappings = NULL, mapping = { 0 };
	size_t capacity = 0;
	bool has_program = false;

	*count = 0;
	while (file && getline(&line, &capacity, file) > 0) {
		if (!parse_mapping(line, has_program ? NULL : program, &mapping))
			continue;
		size_t length = strlen(mapping.path), mark = strlen(DELETED_MARK);
		bool is_program = strcmp(mapping.path, program) == 0;
		has_program |= is_program;
		mapping.is_deleted =
			length > mark && strcmp(mapping.path + length - mark, DELETED_MARK) == 0;
		if (mapping.is_deleted)
			length -= mark;
		mapping.path = alloc_printf("%.*s", (int)length, mapping.path);
		struct mapping *last = ARRAY_APPEND(mappings, *count);
		*last = is_program ? mappings[0] : mapping;
		if (is_program)
			mappings[0] = mapping;
	}
	if (file)
		fclose(file);
	free(line);
	free(program);
	return mappings;
}

void mappings_free(struct mapping *mappings, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(mappings[i].path);
	free(mappings);
}

int procfs_open_mapping(const struct procfs *procfs, const struct mapping *mapping)
{
	char *path = alloc_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, procfs->id,
				  mapping->start, mapping->end);
	int fd = open_kernel_link(path);
	struct stat status;

	free(path);
	if (fd != -EPERM && fd != -EACCES)
		return fd;
	/* That takes CAP_SYS_ADMIN. Without it, the path will do if it still names the same file.
	 */
	if (mapping->is_deleted)
		return -EPERM;
	fd = procfs_open_path(procfs, mapping->path);
	if (fd < 0 || (fstat(fd, &status) == 0 && status.st_ino == mapping->inode))
		return fd;
	close(fd);
	return -EPERM;
}

char *procfs_absolute(const struct procfs *procfs, const char *path)
{
	if (path[0] == '/')
		return alloc_string(path);
	char *folder = read_link(procfs->id, "cwd"), *root = read_link(procfs->id, "root");
	size_t skipped = strncmp(folder, root, strlen(root)) == 0 ? strlen(root) : 0;
	char *absolute = alloc_printf("/%s/%s", folder + skipped, path);

	free(folder);
	free(root);
	return absolute;
}

size_t procfs_read(const struct procfs *procfs, uint64_t address, void *bytes, size_t size)
{
	int fd = open_entry(procfs->id, "mem", O_RDONLY);

	if (fd < 0)
		return 0;
	ssize_t length = pread(fd, bytes, size, (off_t)address);
	close(fd);
	return length > 0 ? (size_t)length : 0;
}

int *procfs_children(int pid, size_t *count)
{
	char *pattern = alloc_printf("/proc/%d/task/*/children", pid);
	glob_t files = { 0 };
	int *found = NULL;

	*count = 0;
	if (system_number(system_line("Pid:", "/proc/self/status"), 10, 0) == getpid())
		glob(pattern, GLOB_NOSORT, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		char *line = system_line("", "%s", files.gl_pathv[i]), *at = line;

		/* pmbpf may have been started from the very shell that it measures. */
		for (long child; at && (child = strtol(at, &at, 10)) > 0;) {
			if (child != getpid())
				*ARRAY_APPEND(found, *count) = (int)child;
		}
		free(line);
	}
	globfree(&files);
	free(pattern);
	return found;
}

uint64_t procfs_signals(int pid, const char *key)
{
	struct procfs procfs;

	if (procfs_open(pid, &procfs))
		return 0;
	procfs_close(&procfs);
	char *line = system_line(key, "/proc/%d/status", procfs.id);
	uint64_t signals = line ? strtoull(line, NULL, 16) : 0;

	free(line);
	return signals;
}

uint64_t procfs_stat(const struct procfs *procfs, enum stat_field field)
{
	char *line = system_line("", "/proc/%d/stat", procfs->id);
	/* The second field is the name, which may hold spaces and brackets. */
	const char *at = line ? strrchr(line, ')') : NULL;

	for (int i = 2; at && i < (int)field; i++)
		at = strchr(at + 1, ' ');
	uint64_t value = at ? strtoull(at, NULL, 10) : 0;

	free(line);
	return value;
}

bool procfs_is_traced(const struct procfs *procfs)
{
	return system_number(system_line("TracerPid:", "/proc/%d/status", procfs->id), 10, 0);
}

bool procfs_maps_memfd(const struct procfs *procfs, const char *name)
{
	int fd = open_entry(procfs->id, "maps", O_RDONLY);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char *wanted = alloc_printf(" /memfd:%s" DELETED_MARK "\n", name), *line = NULL;
	size_t capacity = 0;
	bool found = false;

	while (file && !found && getline(&line, &capacity, file) > 0)
		found = strstr(line, wanted);
	if (file)
		fclose(file);
	free(line);
	free(wanted);
	return found;
}

bool procfs_is_under_seccomp(const struct procfs *procfs)
{
	return system_number(system_line("Seccomp:", "/proc/%d/status", procfs->id), 10, 0);
}

bool procfs_has_shadow_stack(const struct procfs *procfs)
{
	char *features = system_line("x86_Thread_features:", "/proc/%d/status", procfs->id);
	bool has = features && strstr(features, "shstk");

	free(features);
	return has;
}

char *cmdline_join(const char *arguments, size_t size)
{
	/* A server that sets its title pads it with null bytes, or with spaces. */
	while (size && (!arguments[size - 1] || arguments[size - 1] == ' '))
		size--;
	if (!size)
		return NULL;
	char *joined = memcpy(alloc_zeroed(size + 1, 1), arguments, size);

	for (char *end = joined; (end += strlen(end)) < joined + size;)
		*end = ' ';
	return joined;
}

char *procfs_cmdline(const struct procfs *procfs)
{
	char *path = alloc_printf("/proc/%d/cmdline", procfs->id), arguments[MAX_CMDLINE_BYTES];
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, arguments, sizeof(arguments));

	if (fd >= 0)
		close(fd);
	free(path);
	return size > 0 ? cmdline_join(arguments, (size_t)size) : NULL;
}
