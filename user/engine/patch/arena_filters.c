/* Whether a process's seccomp filters let its hook make the system calls of hook/memory.h. */
#include "engine/patch/arena.h"
#include "engine/patch/arena_state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"
#include "target/tracee_calls.h"
#include "target/tracee_proc.h"

/* Nobody under a filter may read one, so a child tries it out. */
static bool own_filters_allow_reads(void)
{
	int status = -1, child = fork();

	if (!child) {
		struct iovec word = { &status, sizeof(status) };

		prctl(PR_SET_DUMPABLE, 0);
		_exit(process_vm_readv(gettid(), &word, 1, &word, 1, 0) != sizeof(status));
	}
	return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && !status;
}

static bool is_in_own_cgroup(int id)
{
	char *its = system_line("", "/proc/%d/cgroup", id);
	char *own = system_line("", "/proc/self/cgroup");
	bool is_same = its && own && strcmp(its, own) == 0;

	free(its);
	free(own);
	return is_same;
}

/* Another container's or service's filters may be as many as pmbpf's, and yet be others. */
bool arena_filters_allow_reads(const struct scope *scope, struct tracee *tracee, int pid)
{
	static const long calls[] = { SYS_gettid, SYS_process_vm_readv };
	bool has_filter = false, is_foreign = false;
	struct procfs procfs;
	size_t count;

	if (procfs_open(pid, &procfs))
		return false;
	int *ids = proc_list(&count, "/proc/%d/task", procfs.id);

	for (size_t i = 0; !is_foreign && i < count; i++) {
		if (!seccomp_mode(ids[i]))
			continue;
		has_filter = true;
		is_foreign = seccomp_is_foreign(ids[i]);
	}
	is_foreign |= has_filter && !scope->launched && !is_in_own_cgroup(procfs.id);
	free(ids);
	procfs_close(&procfs);
	if (!has_filter)
		return count;
	return is_foreign ? tracee_may_call(tracee, calls, ARRAY_SIZE(calls))
			  : own_filters_allow_reads();
}

bool arena_permit_reads(struct arena *arena, bool may_read, const char *why_not)
{
	arena->why_no_reads = why_not;
	if (may_read == arena->permit.may_read)
		return false;
	arena->permit = (struct hook_permit){ may_read, arena->permit.serial + 1 };
	return true;
}

/* The hook judges the filters that come later, so a process and its forks need only one look. */
int permit_give(struct arena *arena, struct tracee *tracee, int pid, uint64_t address)
{
	struct hook_permit permit;
	int error = tracee_read(tracee, address, &permit, sizeof(permit));

	if (error || permit.serial == arena->permit.serial)
		return error;
	permit = arena->permit;
	permit.may_read = permit.may_read &&
			  arena_filters_allow_reads(arena->context.tracker->scope, tracee, pid);
	return tracee_write(tracee, address, &permit, sizeof(permit));
}
