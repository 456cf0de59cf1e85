#include "target/kernel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"
#include "target/links.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define OLDEST "; pmbpf needs Linux 6.1 or later"

bool kernel_hides(const char *feature)
{
	const char *list = getenv("PMBPF_WITHOUT");

	return list && strstr(list, feature);
}

const char *kernel_check_privileges(void)
{
	long long held = system_number(system_line("CapEff:", "/proc/self/status"), 16, -1);
	long long needed = 1LL << CAP_BPF | 1LL << CAP_PERFMON;

	if (held & 1LL << CAP_SYS_ADMIN || (held & needed) == needed)
		return NULL;
	return "loading BPF programs needs root: run pmbpf with sudo, or with the capabilities "
	       "CAP_BPF "
	       "and CAP_PERFMON (and CAP_SYS_PTRACE for -p; before Linux 6.10, also CAP_SYS_ADMIN)";
}

const char *kernel_check_btf(void)
{
	if (access(BTF_PATH, R_OK) == 0 && !kernel_hides("btf"))
		return NULL;
	return "this kernel has no BTF (" BTF_PATH
	       "): boot one built with CONFIG_DEBUG_INFO_BTF=y, "
	       "as distributions' kernels are; in a container, mount /sys";
}

const char *kernel_check_lockdown(void)
{
	char *modes = system_line("", "/sys/kernel/security/lockdown");
	bool locked = modes && strstr(modes, "[confidentiality]");

	free(modes);
	return locked ? "kernel lockdown is at `confidentiality`, which forbids tracing: boot with "
			"lockdown=integrity"
		      : NULL;
}

const char *kernel_check_uprobes(void)
{
	if (access("/sys/bus/event_source/devices/uprobe", F_OK) == 0)
		return NULL;
	return "this kernel has no uprobes: boot one built with CONFIG_UPROBE_EVENTS=y";
}

static int load_trial(const struct bpf_insn *insns, size_t count, int attach_type, unsigned flags)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
		    .prog_flags = flags);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", insns, count, &options);
}

static int load_empty(int attach_type, unsigned flags)
{
	const struct bpf_insn insns[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	return load_trial(insns, ARRAY_SIZE(insns), attach_type, flags);
}

static bool loads(int program_fd)
{
	if (program_fd >= 0)
		close(program_fd);
	return program_fd >= 0;
}

const char *kernel_check_bpf(void)
{
	int fd = load_empty(0, 0);

	if (fd == -EPERM || fd == -EACCES)
		return "the kernel refuses to load BPF programs: capabilities count only outside "
		       "user "
		       "namespaces, and a container must allow the bpf system call (--privileged)";
	if (!loads(fd))
		return "this kernel cannot run BPF on uprobes: boot one built with "
		       "CONFIG_BPF_SYSCALL=y "
		       "and CONFIG_BPF_EVENTS=y";
	if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_loop, NULL) != 1)
		return "this kernel lacks the bpf_loop helper" OLDEST;
	if (kernel_hides("sleepable") || !loads(load_empty(0, BPF_F_SLEEPABLE)))
		return "this kernel lacks sleepable uprobe programs" OLDEST;
	return NULL;
}

const char *kernel_check_all(void)
{
	return kernel_check_privileges() ?: kernel_check_btf() ?: kernel_check_uprobes() ?: kernel_check_bpf();
}

int kernel_fail(int error, const char *what)
{
	const char *why = kernel_check_lockdown();

	if (why)
		return log_error(error, "%s", why);
	return log_error(error,
			 "cannot %s: %s; -v shows the kernel's reasons, and `pmbpf doctor` checks "
			 "the machine",
			 what, strerror(error));
}

static int try_link(int attach_type, int pid)
{
	int program_fd = load_empty(attach_type, 0);

	if (program_fd < 0)
		return -EOPNOTSUPP;
	int error = link_try_multi(program_fd, attach_type, pid);
	close(program_fd);
	return error;
}

/* Some kernels list the helper and then reject every call to it, so only a real call tells. */
static bool can_read_value(void)
{
	int map_fd = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, NULL, 4, 4, 1, NULL);
	const int size = sizeof(struct bpf_perf_event_value);
	// NOLINTBEGIN(misc-redundant-expression): several parts of an opcode are 0
	const struct bpf_insn insns[] = {
		{ BPF_LD | BPF_DW | BPF_IMM, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, map_fd },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_3, BPF_REG_10, 0, 0 },
		{ BPF_ALU64 | BPF_ADD | BPF_K, BPF_REG_3, 0, 0, -size },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_4, 0, 0, size },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_perf_event_read_value },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0 },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};
	// NOLINTEND(misc-redundant-expression)

	if (map_fd < 0)
		return false;
	bool works = loads(load_trial(insns, ARRAY_SIZE(insns), 0, 0));
	close(map_fd);
	return works;
}

struct kernel_features kernel_features(void)
{
	struct kernel_features features = {
		/*
		 * A kernel that has the link gets as far as noticing that "/" is no file. The
		 * change that made its filter cover all threads (6.10) also refuses a negative pid
		 * first.
		 */
		.uprobe_multi = !kernel_hides("uprobe-multi") &&
				try_link(ATTACH_UPROBE_MULTI, 0) == -EBADF &&
				try_link(ATTACH_UPROBE_MULTI, -1) == -EINVAL,
		.misses_switch_ins = kernel_hides("switch-ins"),
		.read_value = !kernel_hides("read-value") && can_read_value(),
	};

	features.uprobe_session = features.uprobe_multi && !kernel_hides("uprobe-session") &&
				  try_link(ATTACH_UPROBE_SESSION, 0) == -EBADF;
	features.trap_notifier = NATIVE_MACHINE == EM_X86_64 && features.uprobe_multi &&
				 !kernel_hides("trap-notifier");
	return features;
}

#ifdef __x86_64__
#define SYSCALL_URETPROBE 335

static void exit_unfiltered(int signal_number)
{
	(void)signal_number;
	_exit(0);
}

/* Exits with 0 if the call does not exist, or gets past a filter that forbids it. */
static _Noreturn void try_uretprobe_call(bool filtered)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_URETPROBE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_SIZE(rules), rules };

	/* Called from anywhere but its trampoline, the call answers with SIGILL. */
	signal(SIGILL, exit_unfiltered);
	if (filtered && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
			 prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)))
		_exit(1);
	syscall(SYSCALL_URETPROBE);
	_exit(errno == (filtered ? EDOM : ENOSYS));
}

static bool call_is_stopped(bool filtered)
{
	int status = 0;
	pid_t child = fork();

	if (child == 0)
		try_uretprobe_call(filtered);
	return child < 0 || waitpid(child, &status, 0) < 0 || status != 0;
}

bool kernel_seccomp_kills_uretprobes(void)
{
	if (!call_is_stopped(true))
		return false;
	/* Under a filter of our own, the plain call tells nothing about the kernel. */
	return prctl(PR_GET_SECCOMP) != 0 || !call_is_stopped(false);
}

/* The fix came together with the system call. */
bool kernel_shadow_stack_kills_uretprobes(void)
{
	char *flags = system_line("flags", "/proc/cpuinfo");
	bool has_shadow_stacks = flags && strstr(flags, " user_shstk");

	free(flags);
	return kernel_hides("shadow-stack-fix") || (has_shadow_stacks && call_is_stopped(false));
}
#else
bool kernel_shadow_stack_kills_uretprobes(void)
{
	return false;
}

bool kernel_seccomp_kills_uretprobes(void)
{
	return false;
}
#endif
