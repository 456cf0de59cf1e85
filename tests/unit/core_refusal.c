/* The expected causes follow the order of the checks in perf_event_open(), with Debian's patch. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "core/perf_refusal.h"

static void check(struct perf_rights rights, int error, enum perf_need need, const char *cause,
		  const char *way_out)
{
	const char *text = perf_refusal_with(&rights, error, need);

	assert_non_null(text);
	if (!strstr(text, cause) || !strstr(strchr(text, ':'), way_out))
		fail_msg("no '%s', or no '%s', in: %s", cause, way_out, text);
}

static void debian_asks_for_sys_admin_and_the_level_offered_is_enough(void **state)
{
	struct perf_rights user = { .paranoid = 3 },
			   service = { .paranoid = 3, .has_perfmon = true };

	(void)state;
	check(service, -EACCES, PERF_NEED_CPU, "CAP_SYS_ADMIN", "paranoid=2");
	check(user, -EACCES, PERF_NEED_SELF, "CAP_SYS_ADMIN", "paranoid=2");
	check(user, -EACCES, PERF_NEED_KERNEL, "CAP_SYS_ADMIN", "paranoid=1");
	check(user, -EACCES, PERF_NEED_CPU, "CAP_SYS_ADMIN", "paranoid=0");
}

static void other_kernels_ask_for_perfmon_at_any_level(void **state)
{
	(void)state;
	for (int level = 2; level <= 3; level++) {
		struct perf_rights user = { .paranoid = level, .may_open_any = true };

		check(user, -EACCES, PERF_NEED_KERNEL, "CAP_PERFMON", "paranoid=1");
		check(user, -EACCES, PERF_NEED_CPU, "CAP_PERFMON", "paranoid=0");
		check(user, -EACCES, PERF_NEED_PROCESS, "another user", "sudo");
	}
}

static void no_level_allows_a_uprobe(void **state)
{
	(void)state;
	for (int level = -1; level <= 3; level++) {
		struct perf_rights service = { .paranoid = level,
					       .has_perfmon = true,
					       .may_open_any = level < 3 };

		check(service, -EACCES, PERF_NEED_UPROBE, "CAP_SYS_ADMIN at any", "capability");
	}
}

static void who_has_the_rights_is_not_told_to_get_them(void **state)
{
	struct perf_rights root = { .paranoid = 3, .has_perfmon = true, .has_admin = true };

	(void)state;
	check(root, -EACCES, PERF_NEED_UPROBE, "security module", "policy");
	check((struct perf_rights){ .paranoid = 2 }, -EACCES, PERF_NEED_SELF, "security module",
	      "policy");
	check((struct perf_rights){ .paranoid = 0, .may_open_any = true }, -EACCES, PERF_NEED_CPU,
	      "security module", "policy");
}

static void a_container_is_told_of_its_filter_or_its_namespace(void **state)
{
	struct perf_rights filtered = { .paranoid = 3, .has_seccomp_filter = true };

	(void)state;
	check(filtered, -EPERM, PERF_NEED_CPU, "seccomp", "container");
	check(filtered, -EACCES, PERF_NEED_CPU, "CAP_SYS_ADMIN", "sudo");
	check((struct perf_rights){ .paranoid = 3, .is_in_user_namespace = true }, -EACCES,
	      PERF_NEED_CPU, "user namespace", "outside");
}

static void other_errors_are_no_refusals(void **state)
{
	(void)state;
	assert_null(perf_refusal(0, PERF_NEED_SELF));
	assert_null(perf_refusal(-ENOENT, PERF_NEED_CPU));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(debian_asks_for_sys_admin_and_the_level_offered_is_enough),
		cmocka_unit_test(other_kernels_ask_for_perfmon_at_any_level),
		cmocka_unit_test(no_level_allows_a_uprobe),
		cmocka_unit_test(who_has_the_rights_is_not_told_to_get_them),
		cmocka_unit_test(a_container_is_told_of_its_filter_or_its_namespace),
		cmocka_unit_test(other_errors_are_no_refusals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
