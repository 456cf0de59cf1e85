#include "engine/sample/threads.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/system.h"
#include "target/procfs.h"

/* How many namespaces pmbpf's is below that of /proc. */
static size_t own_level(void)
{
	char *ids = system_line("NSpid:", "/proc/self/status");
	size_t level = 0;

	for (const char *at = ids; at && (at = strchr(at, '\t')); at++)
		level++;
	free(ids);
	return level;
}

bool threads_proc_is_ours(void)
{
	return own_level() == 0;
}

/* 0 if the thread has ended. */
static int id_at_level(long id, size_t level)
{
	char *ids = level ? system_line("NSpid:", "/proc/%ld/status", id) : NULL, *at = ids;

	for (size_t i = 0; level && i <= level; i++)
		id = at ? strtol(at, &at, 10) : 0;
	free(ids);
	return (int)id;
}

int threads_list(int pid, int **tids, size_t *count)
{
	struct procfs procfs;
	int error = procfs_open(pid, &procfs);

	*tids = NULL;
	*count = 0;
	if (error)
		return error;
	procfs_close(&procfs);

	char *path = alloc_printf("/proc/%d/task", procfs.id);
	DIR *folder = opendir(path);
	size_t level = own_level();

	error = folder ? 0 : -errno;
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		int tid = id_at_level(strtol(entry->d_name, NULL, 10), level);

		if (tid)
			*ARRAY_APPEND(*tids, *count) = tid;
	}
	if (folder)
		closedir(folder);
	free(path);
	return error;
}
