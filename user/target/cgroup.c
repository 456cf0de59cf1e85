#include "target/cgroup.h"

#include <errno.h>
#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"

#define HINT "`systemctl show -P ControlGroup NAME` or /proc/PID/cgroup gives a service's"

static char *find_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *folder = NULL;

	for (const struct mntent *mount; mounts && !folder && (mount = getmntent(mounts));) {
		if (strcmp(mount->mnt_type, "cgroup2") == 0)
			folder = alloc_string(mount->mnt_dir);
	}
	if (mounts)
		endmntent(mounts);
	return folder;
}

static bool is_cgroup(const char *path, uint64_t *id)
{
	struct statfs system;
	struct stat status;

	if (statfs(path, &system) || system.f_type != CGROUP2_SUPER_MAGIC || stat(path, &status))
		return false;
	*id = status.st_ino;
	return S_ISDIR(status.st_mode);
}

/*
 * Takes over `path`. What it keeps has no links, and so lies in the kernel's own file system, where
 * it is safe to use with any rights. The last part need not exist.
 */
static bool try_path(char *path, struct cgroup *cgroup, int *cause)
{
	char *real = rights_real_path(path), *whole = real ? real : path;
	bool is_denied = !real && errno == EACCES;
	size_t length = strlen(whole);
	uint64_t id;

	while (length && whole[length - 1] == '/')
		whole[--length] = '\0';
	char *slash = strrchr(whole, '/');
	char *folder = alloc_printf("%.*s", slash ? (int)(slash - whole) : 0, whole);
	char *parent = *whole == '/' && !is_denied ? rights_real_path(folder) : NULL;

	rights_enter();
	if (parent && is_cgroup(parent, &cgroup->parent_id) && (!real || is_cgroup(real, &id))) {
		cgroup->path = alloc_printf("%s%s", parent, slash);
		cgroup->name = strrchr(cgroup->path, '/') + 1;
	}
	rights_leave();
	if (is_denied)
		*cause = EACCES;
	free(parent);
	free(folder);
	free(real);
	free(path);
	return cgroup->path;
}

int cgroup_find(const char *typed, bool may_wait, struct cgroup *cgroup)
{
	char *mount = find_mount();
	/* As /proc/PID/cgroup prints it. */
	const char *inside = strncmp(typed, "0::", 3) == 0 ? typed + 3 : typed;
	int error = 0, cause = ENOENT;

	*cgroup = (struct cgroup){ 0 };
	if (!mount)
		return log_error(ENOENT, "--cgroup needs the cgroup2 file system, which is not "
					 "mounted; -p takes several processes, and --children");
	if (!try_path(alloc_string(typed), cgroup, &cause) &&
	    !try_path(alloc_printf("%s/%s", mount, inside + strspn(inside, "/")), cgroup, &cause))
		error = cause == EACCES ? log_error(cause, "cannot look up the cgroup %s: %s%s",
						    typed, strerror(cause), rights_advice(cause))
					: log_error(cause, "'%s' is no cgroup below %s; " HINT,
						    typed, mount);
	else if (access(cgroup->path, F_OK) && !may_wait)
		error = log_error(ENOENT, "%s does not exist; start the service first. " HINT,
				  cgroup->path);
	else if (access(cgroup->path, F_OK))
		log_warning("%s does not exist, so pmbpf waits for it; " HINT, cgroup->path);
	free(mount);
	return error;
}

void cgroup_free(struct cgroup *cgroup)
{
	free(cgroup->path);
}

static int *add_members(const char *folder, int *pids, size_t *count)
{
	char *path = alloc_printf("%s/cgroup.procs", folder), *line = NULL;
	FILE *file = fopen(path, "re");
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 0) {
		/* A process of another pid namespace is listed as 0. */
		int pid = (int)strtol(line, NULL, 10);

		if (pid > 0 && pid != getpid())
			*ARRAY_APPEND(pids, *count) = pid;
	}
	if (file)
		fclose(file);
	free(line);
	free(path);
	return pids;
}

int *cgroup_members(const char *path, size_t *count)
{
	char *roots[] = { alloc_string(path), NULL };
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	int *pids = NULL;

	*count = 0;
	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_D)
			pids = add_members(entry->fts_path, pids, count);
	}
	if (walk)
		fts_close(walk);
	free(roots[0]);
	return pids;
}
