#include "engine/patch/guardian.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/lookup.h"
#include "core/system.h"
#include "engine/patch/install.h"
#include "target/tracee_proc.h"

/* How long it waits for a debugger to let go of a target, or for a frozen one to thaw. */
#define RETRIES 60
#define RETRY_SECONDS 5

struct guardian {
	int pid, socket_fd, shared_fd;
	uint64_t start_time;
	struct map added; /* by pid */
};

/* By a thread that is alive, since a first one that has exited shows no mappings. */
static bool maps_file(int pid, const struct stat *file)
{
	struct address_space space = { 0 };
	struct procfs procfs;
	bool is_mapped = false;

	if (procfs_open(pid, &procfs))
		return false;
	procfs_close(&procfs);
	address_space_read_areas(procfs.id, &space);
	for (size_t i = 0; i < space.count; i++)
		is_mapped |= space.areas[i].inode == file->st_ino &&
			     space.areas[i].device == file->st_dev;
	address_space_free(&space);
	return is_mapped;
}

/* An orphan is no one's descendant, but it is younger than the guardian, and has the shared file.
 */
static int *list_candidates(const struct guardian *guardian, size_t *count)
{
	size_t id_count;
	int *ids = proc_list(&id_count, "/proc"), depth = proc_namespace_depth();

	*count = 0;
	for (size_t i = 0; i < id_count; i++) {
		int pid = proc_own_id(ids[i], depth);

		if (pid && pid != getpid() && pid != guardian->pid &&
		    (proc_start_time(ids[i]) >= guardian->start_time ||
		     map_find(&guardian->added, (struct key){ (uint64_t)pid, 0 })))
			ids[(*count)++] = pid;
	}
	return ids;
}

static void warn(int pid, int error)
{
	char *why = tracee_explain(pid, error);

	log_warning("process %d keeps its patches, and runs correctly with them: %s", pid, why);
	free(why);
}

/* A process can fork until it is restored. Returns whether trying again later could help. */
static bool restore_all(const struct guardian *guardian, bool warns)
{
	struct map seen = { 0 };
	bool may_improve = false;
	struct stat file;
	size_t known, count;

	if (!guardian->added.count || fstat(guardian->shared_fd, &file))
		return false;
	do {
		int *candidates = list_candidates(guardian, &count);

		known = seen.count;
		for (const int *at = candidates; at < candidates + count; at++) {
			struct key key = { (uint64_t)*at, 0 };

			if (map_find(&seen, key) || !maps_file(*at, &file))
				continue;
			map_add(&seen, key, sizeof(key));
			int error = uninstall(*at, guardian->shared_fd);

			if (error && error != TRACEE_ENDED && warns)
				warn(*at, error);
			may_improve |= error == TRACEE_TRACED || error == TRACEE_UNSETTLED ||
				       error == -ETIMEDOUT;
		}
		free(candidates);
	} while (seen.count > known);
	map_free(&seen);
	return may_improve;
}

static bool note(struct guardian *guardian, int pid)
{
	struct key key = { (uint64_t)pid, 0 };

	return !map_find(&guardian->added, key) && map_add(&guardian->added, key, sizeof(key));
}

static void close_others(int first, int second)
{
	size_t count;
	int *fds = proc_list(&count, "/proc/self/fd");

	if (first && second)
		close(STDIN_FILENO);
	for (size_t i = 0; i < count; i++) {
		if (fds[i] != first && fds[i] != second)
			close(fds[i]);
	}
	free(fds);
	/* So that no stray message of a library can go into a target's memory. */
	for (int fd = 0; fd >= 0 && fd < STDERR_FILENO;)
		fd = open("/dev/null", O_RDWR);
}

static _Noreturn void guard(struct guardian *guardian)
{
	int pid = 0;

	tracee_leave_pmbpf();
	close_others(guardian->socket_fd, guardian->shared_fd);
	if (chdir("/") || send(guardian->socket_fd, &pid, sizeof(pid), MSG_NOSIGNAL) < 0)
		_exit(EXIT_FAILURE);
	while (recv(guardian->socket_fd, &pid, sizeof(pid), 0) == sizeof(pid))
		note(guardian, pid);
	for (int i = 0; restore_all(guardian, false) && i < RETRIES; i++)
		sleep(RETRY_SECONDS);
	_exit(EXIT_SUCCESS);
}

static void dismiss(struct guardian *guardian)
{
	if (guardian->pid > 0) {
		kill(guardian->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(guardian->pid, NULL, 0));
	}
	close(guardian->socket_fd);
	close(guardian->shared_fd);
	map_free(&guardian->added);
	free(guardian);
}

int guardian_open(int shared_fd, struct guardian **result)
{
	int ends[2], error = 0, ready;

	*result = NULL;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	struct guardian *guardian = alloc_zeroed(1, sizeof(*guardian));

	guardian->shared_fd = fcntl(shared_fd, F_DUPFD_CLOEXEC, 0);
	guardian->start_time = proc_start_time(proc_self());
	guardian->pid = guardian->shared_fd < 0 ? -1 : fork();
	guardian->socket_fd = ends[!guardian->pid];
	if (!guardian->pid)
		guard(guardian);
	error = guardian->pid < 0 ? -errno : 0;
	close(ends[1]);
	/* Until it says so, a signal for pmbpf's group would still reach it. */
	if (!error && TEMP_FAILURE_RETRY(recv(ends[0], &ready, sizeof(ready), 0)) <= 0)
		error = -ECHILD;
	if (error)
		dismiss(guardian);
	else
		*result = guardian;
	return error;
}

/* If the guardian has been killed, the run goes on: patches that stay do no harm. */
void guardian_add(struct guardian *guardian, int pid)
{
	if (note(guardian, pid))
		send(guardian->socket_fd, &pid, sizeof(pid), MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* Under Yama's scope 1 only an ancestor may trace, and the guardian is a sibling. */
int guardian_needs_leave(const struct guardian *guardian)
{
	long long scope =
		system_number(system_line("", "/proc/sys/kernel/yama/ptrace_scope"), 10, 0);

	return scope == 1 && !proc_has_capability(CAP_SYS_PTRACE) ? guardian->pid : 0;
}

void guardian_close(struct guardian *guardian)
{
	if (!guardian)
		return;
	restore_all(guardian, true);
	dismiss(guardian);
}
