#include "engine/stacks/threads.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "target/procfs.h"
#include "target/tracee_proc.h"

bool threads_proc_is_ours(void)
{
	return proc_namespace_depth() == 0;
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
	int depth = proc_namespace_depth();

	error = folder ? 0 : -errno;
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		int tid = proc_own_id((int)strtol(entry->d_name, NULL, 10), depth);

		if (tid)
			*ARRAY_APPEND(*tids, *count) = tid;
	}
	if (folder)
		closedir(folder);
	free(path);
	return error;
}
