/* A look into a running process: its mapped files, its memory, and paths as it sees them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct procfs {
	int pid; /* in pmbpf's namespace */
	int id;  /* under /proc, of a thread that is alive */
	int root_fd;
	struct account *account; /* its user; NULL unless there is an invoker (core/rights.h) */
	bool first_thread_is_gone;
};

struct mapping {
	uint64_t start, end, file_offset;
	uint64_t device, inode; /* which need not be those that stat() gives */
	char *path;             /* without the mark of a deleted file */
	bool is_deleted, is_data;
};

/* `pid` is in pmbpf's namespace, which /proc need not be. Logs nothing. */
int procfs_open(int pid, struct procfs *procfs);
void procfs_close(struct procfs *procfs);

/*
 * The executable mappings, and the program's lowest in any case. One of the program's comes first,
 * and those of anonymous memory have no inode, and a name such as `[vdso]` or none.
 */
struct mapping *procfs_mappings(const struct procfs *procfs, size_t *count);
void mappings_free(struct mapping *mappings, size_t count);
/* Opens the very file that is mapped, even if it has been replaced or deleted. */
int procfs_open_mapping(const struct procfs *procfs, const struct mapping *mapping);

/* Opens a regular file that the process names: inside its root, and under sudo with its rights. */
int procfs_open_path(const struct procfs *procfs, const char *path);
/* A path of the process, made absolute within its root. Allocated. */
char *procfs_absolute(const struct procfs *procfs, const char *path);
/* Reads up to `size` bytes, and returns how many. */
size_t procfs_read(const struct procfs *procfs, uint64_t address, void *bytes, size_t size);

#define MAX_CMDLINE_BYTES 4096

/* Arguments that each end in a null byte, joined by spaces and allocated; NULL if there are none.
 */
char *cmdline_join(const char *arguments, size_t size);
/* Its first MAX_CMDLINE_BYTES, likewise. A process has none during an exec, nor once it has ended.
 */
char *procfs_cmdline(const struct procfs *procfs);

/* None if /proc is another namespace's. The caller frees them. */
int *procfs_children(int pid, size_t *count);
/* A set from its status, such as "SigIgn:", with signal 1 in the lowest bit. */
uint64_t procfs_signals(int pid, const char *key);

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum stat_field {
	STAT_END_CODE = 27,
	STAT_START_STACK = 28,
};

/* 0 if it cannot be read. */
uint64_t procfs_stat(const struct procfs *procfs, enum stat_field field);

bool procfs_is_traced(const struct procfs *procfs);
/* Whether it maps a file that memfd_create() made with that name. */
bool procfs_maps_memfd(const struct procfs *procfs, const char *name);
bool procfs_is_under_seccomp(const struct procfs *procfs);
bool procfs_has_shadow_stack(const struct procfs *procfs);
