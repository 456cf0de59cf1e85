#include "target/tracee.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/system.h"
#include "target/procfs.h"

#define INSTEAD "`--engine uprobe` does without that"

static char *explain_tracer(int pid)
{
	struct procfs procfs;
	long long tracer = 0;

	if (!procfs_open(pid, &procfs)) {
		tracer = system_number(system_line("TracerPid:", "/proc/%d/status", procfs.id), 10,
				       0);
		procfs_close(&procfs);
	}
	char *name = system_line("", "/proc/%lld/comm", tracer);
	char *who = name ? alloc_printf("%s (%lld)", name, tracer) : alloc_string("a debugger");
	char *text = alloc_printf("%s is tracing process %d, and a process can have only one "
				  "tracer; detach it, or use `--engine uprobe`",
				  who, pid);

	free(who);
	free(name);
	return text;
}

static const char *why_forbidden(void)
{
	switch (system_number(system_line("", "/proc/sys/kernel/yama/ptrace_scope"), 10, 0)) {
	case 3:
		return "kernel.yama.ptrace_scope is 3, which forbids it until the next "
		       "boot; " INSTEAD;
	case 2:
		return "kernel.yama.ptrace_scope is 2, so it takes root (sudo) or CAP_SYS_PTRACE";
	case 1:
		return "kernel.yama.ptrace_scope is 1, so let pmbpf launch the program, or run it "
		       "as "
		       "root (sudo) or with CAP_SYS_PTRACE";
	default:
		return "run pmbpf as root (sudo) or with CAP_SYS_PTRACE; if it is, a container's "
		       "seccomp profile or a security module forbids ptrace";
	}
}

static const char *predicate(int error)
{
	switch (error) {
	case TRACEE_ENDED:
		return "has ended";
	case TRACEE_PATCHED:
		return "is patched by another pmbpf, which still runs; end that one first";
	case TRACEE_FILTERED:
		return "has a seccomp filter that might kill it for mapping the hook; suspending "
		       "the "
		       "filter takes CAP_SYS_ADMIN and a pmbpf that has no filter itself, so run "
		       "it "
		       "as root outside any container";
	case TRACEE_STRICT:
		return "is under strict seccomp, which takes the cycle counter away; " INSTEAD;
	case TRACEE_UNWRITABLE:
		return "has code that the kernel does not let pmbpf write to; " INSTEAD;
	case TRACEE_NO_NEW_CODE:
		return "may not map executable memory, by a security module's policy (such as "
		       "SELinux's execmem); " INSTEAD;
	case TRACEE_NO_ROOM:
		return "has no free addresses for the hook; " INSTEAD;
	case TRACEE_NO_MEMORY:
		return "may not reserve the hook's 250 MB of addresses; raise its limits "
		       "(`prlimit` "
		       "with --as, --data or --memlock), or see vm.overcommit_memory and "
		       "vm.max_map_count";
	case TRACEE_NO_VDSO:
		return "has no vDSO, from which pmbpf would have it map the hook; " INSTEAD;
	case TRACEE_UNREACHABLE:
		return "cannot be given the memory that it would share with pmbpf, through a Unix "
		       "socket; run pmbpf as root, or in the same network namespace";
	case -EMFILE:
		return "or pmbpf has too many open files; it takes four more for a moment";
	case TRACEE_UNSETTLED:
	case -ETIMEDOUT:
		return "does not come to a stop at which it can be patched, as when it is frozen "
		       "or "
		       "waits for a disk; try again";
	case TRACEE_FOREIGN:
		return "is not a 64-bit program";
	case -ENOEXEC:
		return "did not start the new program";
	case -EUSERS:
		return "cannot be traced, since pmbpf may not start another thread; see `ulimit "
		       "-u`";
	default:
		return NULL;
	}
}

char *tracee_explain(int pid, int error)
{
	if (error == TRACEE_TRACED)
		return explain_tracer(pid);
	if (error == TRACEE_FORBIDDEN)
		return alloc_printf("pmbpf may not trace process %d: %s", pid, why_forbidden());
	if (predicate(error))
		return alloc_printf("process %d %s", pid, predicate(error));
	return alloc_printf("process %d cannot be patched: %s", pid, strerror(-error));
}
