/* Why the kernel did not allow a perf event, and what would make it. */
#pragma once

#include <stdbool.h>

/* What the event was for. */
enum perf_need {
	PERF_NEED_SELF,    /* user mode of the caller */
	PERF_NEED_PROCESS, /* user mode of another process */
	PERF_NEED_KERNEL,  /* kernel mode too */
	PERF_NEED_CPU,     /* all that runs on a CPU, or a cgroup */
	PERF_NEED_UPROBE,
};

/*
 * "cause: way out", to follow a phrase that says what failed; not allocated. NULL unless `error` is
 * -EACCES or -EPERM.
 */
const char *perf_refusal(int error, enum perf_need need);

/* All that the answer depends on. */
struct perf_rights {
	long long paranoid;
	bool has_perfmon, has_admin; /* those of a user namespace do not count */
	bool is_in_user_namespace;
	bool has_seccomp_filter;
	bool may_open_any; /* an event that needs the least */
};

struct perf_rights perf_rights_find(void);
const char *perf_refusal_with(const struct perf_rights *rights, int error, enum perf_need need);
