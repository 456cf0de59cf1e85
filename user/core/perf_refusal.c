#include "core/perf_refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/perf.h"
#include "core/system.h"

#define STATUS "/proc/thread-self/status"
#define SET_LEVEL(level) "`sysctl kernel.perf_event_paranoid=" #level "`"
#define ONLY_ADMIN(level)                                                                          \
	"with kernel.perf_event_paranoid above 2, this kernel allows perf events only to "         \
	"CAP_SYS_ADMIN: use sudo, grant that capability, or run " SET_LEVEL(level)
#define ONLY_PERFMON(what, level)                                                                  \
	"with kernel.perf_event_paranoid above " #level ", perf events " what " need "             \
	"CAP_PERFMON: use sudo, grant that capability, or run " SET_LEVEL(level)

static bool is_in_user_namespace(void)
{
	char *map = system_line("", "/proc/self/uid_map");
	bool is_partial = map && !strstr(map, " 4294967295");

	free(map);
	return is_partial;
}

static bool may_open_any(void)
{
	const struct perf_event_attr least = { .type = PERF_TYPE_SOFTWARE,
					       .config = PERF_COUNT_SW_DUMMY,
					       .disabled = 1,
					       .exclude_kernel = 1 };
	int fd = perf_open(&least, 0, -1, -1, 0);

	if (fd >= 0)
		close(fd);
	return fd != -EACCES && fd != -EPERM;
}

struct perf_rights perf_rights_find(void)
{
	bool is_nested = is_in_user_namespace();
	long long held = is_nested ? 0 : system_number(system_line("CapEff:", STATUS), 16, 0);

	return (struct perf_rights){
		.paranoid = system_number(system_line("", "/proc/sys/kernel/perf_event_paranoid"),
					  10, 2),
		.has_perfmon = held & (1LL << CAP_PERFMON | 1LL << CAP_SYS_ADMIN),
		.has_admin = held & 1LL << CAP_SYS_ADMIN,
		.is_in_user_namespace = is_nested,
		.has_seccomp_filter = system_number(system_line("Seccomp:", STATUS), 10, 0),
		.may_open_any = may_open_any(),
	};
}

/* The highest perf_event_paranoid that allows it to these rights. */
static int level_for(const struct perf_rights *rights, enum perf_need need)
{
	return rights->has_perfmon        ? 2
	       : need == PERF_NEED_CPU    ? 0
	       : need == PERF_NEED_KERNEL ? 1
					  : 2;
}

/* The checks of perf_event_open() that end in EACCES. NULL if these rights pass them all. */
static const char *missing_privilege(const struct perf_rights *rights, enum perf_need need)
{
	static const char *const only_admin[] = { ONLY_ADMIN(0), ONLY_ADMIN(1), ONLY_ADMIN(2) };
	static const char *const only_perfmon[] = { ONLY_PERFMON("for a whole CPU", 0),
						    ONLY_PERFMON("in kernel mode", 1) };
	int level = level_for(rights, need);

	if (rights->has_admin)
		return NULL;
	if (need == PERF_NEED_UPROBE)
		return "before Linux 6.10 each probe is a perf event, which needs CAP_SYS_ADMIN at "
		       "any kernel.perf_event_paranoid: use sudo, or grant that capability";
	/* That is Debian's patch. Without it, any level above 2 acts as 2. */
	if (!rights->may_open_any)
		return rights->paranoid > 2 ? only_admin[level] : NULL;
	if (level < 2 && rights->paranoid > level)
		return only_perfmon[level];
	if (need == PERF_NEED_PROCESS && !rights->has_perfmon)
		return "perf events for a process of another user, or with more privileges, need "
		       "CAP_PERFMON: use sudo, or grant that capability";
	return NULL;
}

const char *perf_refusal_with(const struct perf_rights *rights, int error, enum perf_need need)
{
	if (error != -EACCES && error != -EPERM)
		return NULL;

	const char *missing = error == -EACCES ? missing_privilege(rights, need) : NULL;
	if (missing && rights->is_in_user_namespace)
		return "kernel.perf_event_paranoid or the kind of event asks for a capability, and "
		       "those of a user namespace do not count: run as root outside the container";
	if (missing)
		return missing;
	if (rights->has_seccomp_filter && !rights->may_open_any)
		return "a seccomp filter or a security module forbids perf_event_open: allow it in "
		       "the container's profile, or in the service's SystemCallFilter";
	return "a security module, such as SELinux, forbids this perf event: allow it in the "
	       "module's policy, whose denials are in the audit log";
}

const char *perf_refusal(int error, enum perf_need need)
{
	if (error != -EACCES && error != -EPERM)
		return NULL;

	struct perf_rights rights = perf_rights_find();
	return perf_refusal_with(&rights, error, need);
}
