/* Which processes a tracker without BPF follows, and for how long. */
#include "tracked.h"

#include <sys/resource.h>

static bool has_news(int timeout_ms)
{
	return poll(&(struct pollfd){ run.tracker.members->fd, POLLIN, 0 }, 1, timeout_ms) == 1;
}

static void end_member(int pid)
{
	assert_false(has_news(0));
	kill(pid, SIGKILL);
	assert_true(has_news(PATIENCE_MS));
	assert_int_equal(tracker_drain(&run.tracker, monotonic_ns()), 0);
	assert_false(members_has(run.tracker.members, pid));
}

static int parent_of(int pid)
{
	return (int)system_number(system_line("PPid:", "/proc/%d/status", pid), 10, 0);
}

static void descendants_are_found_after_their_parents_and_outlast_them(void **state)
{
	int grandchild = (int)ask("breed", "2");
	int family[] = { run.pid, parent_of(grandchild), grandchild };

	track((struct tracker_options){ .children = true }, false);
	assert_int_equal(run.found_count, ARRAY_SIZE(family));
	assert_memory_equal(run.found, family, sizeof(family));
	assert_false(warns(""));
	for (size_t i = 0; i < ARRAY_SIZE(family); i++) {
		assert_true(tracker_has_children(&run.tracker));
		end_member(family[i]);
	}
	assert_false(tracker_has_children(&run.tracker));
}

static void the_child_of_any_thread_is_found(void **state)
{
	ask("thread", "");
	int child = (int)ask("breed", "1");

	track((struct tracker_options){ .children = true }, false);
	assert_true(members_has(run.tracker.members, child));
}

static void a_zombie_is_passed_over(void **state)
{
	int zombie = (int)ask("breed", "1");
	struct target target;

	assert_int_equal(target_attach(zombie, &target), 0);
	kill(zombie, SIGKILL);
	poll(&(struct pollfd){ target.pidfd, POLLIN, 0 }, 1, PATIENCE_MS);
	target_close(&target);
	track((struct tracker_options){ .children = true }, false);
	assert_int_equal(run.found_count, 1);
	assert_false(members_has(run.tracker.members, zombie) || warns(""));
}

static void without_children_descendants_are_only_counted(void **state)
{
	int grandchild = (int)ask("breed", "2");

	track((struct tracker_options){ .reads_code = true }, false);
	assert_int_equal(run.found_count, 1);
	assert_false(members_has(run.tracker.members, grandchild));
	assert_false(tracker_has_children(&run.tracker));
	assert_true(warns("had 2 child processes; --children measures"));
	int later = (int)ask("breed", "1");

	assert_int_equal(tracker_note_child(&run.tracker, later), 0);
	assert_false(members_has(run.tracker.members, later));
	assert_true(warns("had 3 child processes"));
}

static void a_child_that_an_engine_tells_of_twice_is_waited_for_once(void **state)
{
	track((struct tracker_options){ .children = true }, false);
	int child = (int)ask("breed", "1");

	assert_int_equal(tracker_note_child(&run.tracker, child), 0);
	assert_int_equal(tracker_note_child(&run.tracker, child), 0);
	end_member(run.pid);
	assert_true(tracker_has_children(&run.tracker));
	end_member(child);
	assert_false(tracker_has_children(&run.tracker));
}

static void a_child_that_is_gone_by_then_is_not_waited_for(void **state)
{
	int gone = fork();

	if (gone == 0)
		_exit(0);
	waitpid(gone, NULL, 0);
	track((struct tracker_options){ .children = true }, false);
	assert_int_equal(tracker_note_child(&run.tracker, gone), 0);
	end_member(run.pid);
	assert_false(tracker_has_children(&run.tracker));
}

static void children_leave_descriptors_for_the_rest_of_the_run(void **state)
{
	enum {
		LIMIT = 64
	};
	struct rlimit files;
	int error = 0;

	track((struct tracker_options){ .children = true }, false);
	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ LIMIT, files.rlim_max });
	for (int i = 0; !error && i < LIMIT; i++)
		error = tracker_note_child(&run.tracker, (int)ask("breed", "1"));
	int spare = dup(STDERR_FILENO);

	setrlimit(RLIMIT_NOFILE, &files);
	assert_int_equal(error, 0);
	assert_int_equal(close(spare), 0);
	assert_true(warns("no room to follow some processes"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TRACKED_TEST(descendants_are_found_after_their_parents_and_outlast_them),
		TRACKED_TEST(the_child_of_any_thread_is_found),
		TRACKED_TEST(a_zombie_is_passed_over),
		TRACKED_TEST(without_children_descendants_are_only_counted),
		TRACKED_TEST(a_child_that_an_engine_tells_of_twice_is_waited_for_once),
		TRACKED_TEST(a_child_that_is_gone_by_then_is_not_waited_for),
		TRACKED_TEST(children_leave_descriptors_for_the_rest_of_the_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
