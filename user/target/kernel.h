/* What this kernel and these privileges allow, found by trying and never by version. */
#pragma once

#include <elf.h>
#include <stdbool.h>

#ifdef __aarch64__
#define NATIVE_MACHINE EM_AARCH64
#define RETURN_KIND PROBE_EMULATED
#else
#define NATIVE_MACHINE EM_X86_64
#define RETURN_KIND PROBE_STEPPED
#endif

/* Newer than the oldest headers that pmbpf builds with. */
#define ATTACH_UPROBE_MULTI 48
#define ATTACH_UPROBE_SESSION 57

struct kernel_features {
	bool uprobe_multi; /* with a pid filter that covers all threads */
	bool uprobe_session;
	bool misses_switch_ins; /* as some guests do by themselves; set only by tests */
	bool trap_notifier;     /* a tracepoint (6.4) that each trap passes, as on x86-64 */
	bool read_value;        /* bpf_perf_event_read_value */
};

/* Whether PMBPF_WITHOUT names it, which lets tests reach the paths for older kernels. */
bool kernel_hides(const char *feature);

/* Each returns NULL if all is well, and else what is wrong and what to do about it. */
const char *kernel_check_privileges(void);
const char *kernel_check_btf(void);
const char *kernel_check_lockdown(void);
const char *kernel_check_uprobes(void);
/* These need the privileges. */
const char *kernel_check_bpf(void);
/* The first of these that keeps BPF from running on uprobes. */
const char *kernel_check_all(void);

/* Says that pmbpf cannot do `what` with BPF, and why. Takes an errno, and returns it negated. */
int kernel_fail(int error, const char *what);

struct kernel_features kernel_features(void);

/* Linux 6.11 made uretprobes return through a system call, which filters saw until 6.14. */
bool kernel_seccomp_kills_uretprobes(void);
/* On x86-64, shadow stacks came in Linux 6.6, and uretprobes learned to update them in 6.11. */
bool kernel_shadow_stack_kills_uretprobes(void);
