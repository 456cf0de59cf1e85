/*
 * The tracker on recorded notices. Each sequence is one that `pmbpf -v` showed for the same
 * commands to the same program, and the times are milliseconds since the start. No BPF is loaded.
 */
#include "tracked.h"

#include <errno.h>

#include "target/notices.h"

#define NO_FILTER "first thread has exited, the probes have no pid filter"
#define UNSEEN_PROGRAM "ended before pmbpf could look at it"

static uint64_t at(uint64_t time_ms)
{
	return run.start_ns + time_ms * NS_PER_MS;
}

/* Runs the timer at each deadline up to that time. */
static void pass_time(uint64_t time_ms)
{
	for (uint64_t due_ns, last_ns = 0;
	     (due_ns = tracker_deadline_ns(&run.tracker)) && due_ns <= at(time_ms);
	     last_ns = due_ns) {
		assert_true(due_ns > last_ns);
		assert_int_equal(tracker_timer(&run.tracker, due_ns), 0);
	}
}

static void notify(uint64_t time_ms, enum notice_type type, long tid, long value)
{
	struct notice notice = {
		.type = type, .pid = (__u32)run.pid, .tid = (__u32)tid, .value = (__u64)value
	};

	pass_time(time_ms);
	assert_int_equal(notices_handle(&run.tracker, &notice, at(time_ms)), 0);
}

static void follow(struct tracker_options options, bool has_multi_links)
{
	options.reads_code = true;
	track(options, has_multi_links);
	*run.events = '\0';
}

static void follow_plainly(void)
{
	follow((struct tracker_options){ 0 }, true);
}

static bool has(const char *name)
{
	const struct modules *modules = &run.tracker.modules;

	for (size_t i = 0; i < modules->count; i++) {
		const struct module *module = modules->items[i];

		if (module->is_present &&
		    strcmp(basename(image_info(module->code->image)->path), name) == 0)
			return true;
	}
	return false;
}

static bool is_filtered(void)
{
	assert_int_equal(run.tracker.modules.facts.is_unfiltered, !run.tracker.filter.count);
	return run.tracker.filter.count == 1 && run.tracker.filter.pids[0] == run.pid;
}

static void a_process_is_scanned_again_once_it_is_a_member_and_then_left_alone(void **state)
{
	track((struct tracker_options){ .reads_code = true }, true);
	assert_events("scan plan found scan");
	assert_true(has("tracked") && has("libc.so.6") && is_filtered());
	assert_true(run.tracker.hooks.count > 0);
	pass_time(10000);
	assert_events("");
	assert_false(warns(""));
}

static void inspections_come_often_at_first_and_then_once_a_second(void **state)
{
	follow_plainly();
	pass_time(1500);
	size_t early = run.inspections;

	assert_true(early >= 6);
	pass_time(11500);
	assert_int_equal(run.inspections - early, 10);
}

static void a_library_is_present_from_the_loaders_notice_until_the_next(void **state)
{
	follow_plainly();
	ask("load", built("libstride.so"));
	pass_time(1488);
	assert_false(has("libstride.so"));
	notify(1488, NOTICE_LOADER, run.pid, 0);
	assert_events("scan");
	assert_true(has("libstride.so"));
	ask("unload", "");
	notify(1521, NOTICE_LOADER, run.pid, 0);
	assert_events("scan");
	assert_true(!has("libstride.so") && has("tracked"));
}

static void with_children_a_library_stays_present_as_another_process_may_have_it(void **state)
{
	follow((struct tracker_options){ .children = true }, true);
	ask("load", built("libstride.so"));
	notify(1488, NOTICE_LOADER, run.pid, 0);
	ask("unload", "");
	notify(1521, NOTICE_LOADER, run.pid, 0);
	assert_true(has("libstride.so") && !is_filtered());
	assert_true(warns("with --children, the probes have no pid filter"));
}

static void a_static_program_is_planned_for_before_its_exec(void **state)
{
	follow_plainly();
	notify(1508, NOTICE_BEFORE_EXEC, run.pid, ask("path", built("tracked-static")));
	assert_events("plan");
	assert_true(has("tracked-static"));
	ask("exec", "");
	notify(1727, NOTICE_EXEC, run.pid, 0);
	pass_time(10000);
	assert_events("");
	assert_false(warns(""));
}

static void a_dynamic_program_is_scanned_when_its_own_loader_has_mapped_it(void **state)
{
	follow_plainly();
	size_t hook_count = run.tracker.hooks.count;

	notify(1342, NOTICE_BEFORE_EXEC, run.pid, ask("path", built("tracked-private")));
	assert_false(has("tracked-private"));
	assert_int_equal(run.tracker.hooks.count, hook_count + 1);
	ask("exec", "");
	notify(1358, NOTICE_EXEC, run.pid, 0);
	notify(1358, NOTICE_LOADER, run.pid, 0);
	assert_true(has("tracked-private") && !has("tracked"));
	pass_time(10000);
	assert_events("plan scan");
	assert_false(warns(""));
}

static void an_unannounced_exec_is_looked_at_after_a_moment(void **state)
{
	follow_plainly();
	ask("path", built("tracked-static"));
	ask("raw-exec", "");
	notify(1345, NOTICE_EXEC, run.pid, 0);
	assert_events("");
	assert_true(warns(UNSEEN_PROGRAM));
	pass_time(1345 + 50);
	assert_events("late-scan");
	assert_true(has("tracked-static") && !has("tracked") && !has("libc.so.6"));
	assert_false(warns(""));
}

static void a_program_that_ends_before_that_look_is_warned_of(void **state)
{
	follow_plainly();
	ask("path", built("tracked-static"));
	ask("raw-exec", "");
	notify(1345, NOTICE_EXEC, run.pid, 0);
	kill(run.pid, SIGKILL);
	waitpid(run.pid, NULL, 0);
	notify(1354, NOTICE_ALL_GONE, run.pid, 0);
	pass_time(10000);
	assert_events("");
	assert_true(warns(UNSEEN_PROGRAM));
}

static void an_exec_of_no_program_announces_nothing(void **state)
{
	follow_plainly();
	notify(1201, NOTICE_BEFORE_EXEC, run.pid, ask("path", "/nonexistent"));
	assert_int_equal(ask("exec", ""), -1);
	assert_events("");
	ask("path", built("tracked-static"));
	ask("raw-exec", "");
	notify(1210, NOTICE_EXEC, run.pid, 0);
	pass_time(1300);
	assert_events("late-scan");
}

static void an_announcement_is_not_believed_for_ever(void **state)
{
	follow_plainly();
	notify(1201, NOTICE_BEFORE_EXEC, run.pid, ask("path", built("tracked-private")));
	ask("path", built("tracked-static"));
	ask("raw-exec", "");
	notify(5000, NOTICE_EXEC, run.pid, 0);
	pass_time(5100);
	assert_events("plan late-scan");
	assert_true(has("tracked-static"));
}

static void another_threads_exec_renews_the_filter_and_never_drops_it(void **state)
{
	follow((struct tracker_options){ 0 }, false);
	long tid = ask("thread", "");
	size_t hook_count = run.tracker.hooks.count;

	notify(1495, NOTICE_BEFORE_EXEC, tid, ask("path", built("tracked")));
	assert_int_equal(run.tracker.hooks.count, hook_count + 1);
	assert_int_equal(ask("exec", ""), run.pid);
	notify(1535, NOTICE_LEADER_GONE, run.pid, 0);
	notify(1551, NOTICE_EXEC, run.pid, 1);
	assert_events("plan");
	notify(1551, NOTICE_START, run.pid, 0);
	assert_events("filtered scan");
	pass_time(10000);
	assert_true(is_filtered());
	assert_false(warns(""));
}

static void another_threads_unannounced_exec_brings_the_filter_back(void **state)
{
	follow((struct tracker_options){ 0 }, false);
	ask("thread", "");
	ask("path", built("tracked-static"));
	ask("raw-exec", "");
	notify(1791, NOTICE_LEADER_GONE, run.pid, 0);
	assert_events("plan unfiltered");
	notify(1791, NOTICE_EXEC, run.pid, 1);
	assert_events("filtered");
	pass_time(1850);
	assert_events("late-scan");
	assert_true(is_filtered() && has("tracked-static"));
	assert_true(warns("a thread called exec unseen"));
	pass_time(10000);
	assert_events("");
}

static void a_first_thread_that_ends_during_a_failed_exec_is_missed_in_the_end(void **state)
{
	follow((struct tracker_options){ 0 }, false);
	long tid = ask("leader-exit", "");

	notify(1495, NOTICE_BEFORE_EXEC, tid, ask("path", built("tracked")));
	notify(1535, NOTICE_LEADER_GONE, run.pid, 0);
	assert_true(is_filtered());
	pass_time(5000);
	assert_false(is_filtered());
}

static void probes_that_outlast_the_first_thread_keep_their_filter_until_code_comes(void **state)
{
	follow_plainly();
	long tid = ask("leader-exit", "");

	notify(1015, NOTICE_LEADER_GONE, run.pid, 0);
	ask("load", built("libstride.so"));
	pass_time(3021);
	assert_events("");
	assert_true(is_filtered());
	notify(3021, NOTICE_LOADER, tid, 0);
	assert_events("plan unfiltered scan");
	assert_true(has("libstride.so") && !is_filtered() && warns(NO_FILTER));
}

static void throttled_probes_lose_their_filter_at_once_and_the_process_is_polled(void **state)
{
	follow((struct tracker_options){ .throttles = true }, true);
	ask("leader-exit", "");
	notify(1015, NOTICE_LEADER_GONE, run.pid, 0);
	assert_events("plan unfiltered");
	pass_time(3000);
	ask("load", built("libstride.so"));
	pass_time(3500);
	assert_events("late-scan");
	assert_true(has("libstride.so") && warns(NO_FILTER));
}

static void the_filter_goes_before_a_first_thread_that_is_held_in_pthread_exit(void **state)
{
	follow((struct tracker_options){ 0 }, false);
	notify(1010, NOTICE_THREAD_EXIT, run.pid, 0);
	assert_events("plan unfiltered");
	ask("leader-exit", "");
	notify(1015, NOTICE_LEADER_GONE, run.pid, 0);
	assert_events("");
}

static void a_process_that_has_no_first_thread_at_the_attach_gets_no_filter(void **state)
{
	ask("leader-exit", "");
	for (bool is_gone = false; !is_gone;) {
		char *line = system_line("State:", "/proc/%d/status", run.pid);

		is_gone = *line == 'Z';
		free(line);
	}
	follow_plainly();
	assert_true(has("tracked") && !is_filtered() && warns(NO_FILTER));
}

static void a_fork_is_followed_by_one_sweep(void **state)
{
	follow_plainly();
	run.tracker.members->state->fork_is_noticed = true;
	notify(1048, NOTICE_FORK, run.pid, 0);
	pass_time(1048 + 20);
	assert_events("");
	pass_time(1048 + 200);
	assert_events("sweep");
	assert_false(run.tracker.members->state->fork_is_noticed);
	pass_time(10000);
	assert_events("");
}

static void probes_that_are_perf_events_need_no_sweep(void **state)
{
	follow((struct tracker_options){ 0 }, false);
	notify(1048, NOTICE_FORK, run.pid, 0);
	pass_time(10000);
	assert_events("");
}

static void no_sweep_comes_once_the_first_thread_is_gone(void **state)
{
	follow_plainly();
	notify(1048, NOTICE_FORK, run.pid, 0);
	ask("leader-exit", "");
	notify(1050, NOTICE_LEADER_GONE, run.pid, 0);
	pass_time(10000);
	assert_events("");
}

static void a_first_thread_that_ends_just_after_a_sweep_takes_the_filter_with_it(void **state)
{
	follow_plainly();
	notify(1048, NOTICE_FORK, run.pid, 0);
	ask("leader-exit", "");
	notify(1300, NOTICE_LEADER_GONE, run.pid, 0);
	assert_events("sweep plan unfiltered");
}

static void what_happened_during_a_stop_is_found_at_the_start(void **state)
{
	follow_plainly();
	assert_int_equal(tracker_switch(&run.tracker, false), 0);
	assert_int_equal(tracker_deadline_ns(&run.tracker), 0);
	ask("path", built("tracked-static"));
	ask("exec", "");
	notify(1358, NOTICE_EXEC, run.pid, 0);
	assert_events("");
	assert_false(warns(""));
	assert_int_equal(tracker_switch(&run.tracker, true), 0);
	assert_events("scan");
	assert_true(has("tracked-static") && run.tracker.hooks.are_on);
}

static void a_library_that_is_overwritten_is_dropped_and_then_looked_for_again(void **state)
{
	char path[] = "/tmp/pmbpf-test-XXXXXX", bytes[4096];
	int copy = mkstemp(path), original = open(built("libstride.so"), O_RDONLY);

	for (ssize_t size; (size = read(original, bytes, sizeof(bytes))) > 0;)
		assert_int_equal(write(copy, bytes, (size_t)size), size);
	follow_plainly();
	modules_watch(&run.tracker.modules);
	ask("load", path);
	notify(1488, NOTICE_LOADER, run.pid, 0);
	assert_int_equal(write(copy, "", 1), 1);
	assert_int_equal(tracker_drain(&run.tracker, at(1600)), 0);
	bool was_dropped = !has(basename(path));

	pass_time(2000);
	unlink(path);
	close(copy);
	close(original);
	assert_events("scan overwritten late-scan");
	assert_true(was_dropped && has(basename(path)) && warns("was overwritten during the run"));
}

static void the_listeners_error_is_passed_on(void **state)
{
	struct notice notice = { .type = NOTICE_LOADER, .pid = (__u32)run.pid };

	follow_plainly();
	notify(1048, NOTICE_FORK, run.pid, 0);
	run.listener_error = -ENOSPC;
	assert_int_equal(notices_handle(&run.tracker, &notice, at(1050)), -ENOSPC);
	assert_int_equal(tracker_timer(&run.tracker, at(1500)), -ENOSPC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TRACKED_TEST(a_process_is_scanned_again_once_it_is_a_member_and_then_left_alone),
		TRACKED_TEST(inspections_come_often_at_first_and_then_once_a_second),
		TRACKED_TEST(a_library_is_present_from_the_loaders_notice_until_the_next),
		TRACKED_TEST(with_children_a_library_stays_present_as_another_process_may_have_it),
		TRACKED_TEST(a_static_program_is_planned_for_before_its_exec),
		TRACKED_TEST(a_dynamic_program_is_scanned_when_its_own_loader_has_mapped_it),
		TRACKED_TEST(an_unannounced_exec_is_looked_at_after_a_moment),
		TRACKED_TEST(a_program_that_ends_before_that_look_is_warned_of),
		TRACKED_TEST(an_exec_of_no_program_announces_nothing),
		TRACKED_TEST(an_announcement_is_not_believed_for_ever),
		TRACKED_TEST(another_threads_exec_renews_the_filter_and_never_drops_it),
		TRACKED_TEST(another_threads_unannounced_exec_brings_the_filter_back),
		TRACKED_TEST(a_first_thread_that_ends_during_a_failed_exec_is_missed_in_the_end),
		TRACKED_TEST(
			probes_that_outlast_the_first_thread_keep_their_filter_until_code_comes),
		TRACKED_TEST(throttled_probes_lose_their_filter_at_once_and_the_process_is_polled),
		TRACKED_TEST(the_filter_goes_before_a_first_thread_that_is_held_in_pthread_exit),
		TRACKED_TEST(a_process_that_has_no_first_thread_at_the_attach_gets_no_filter),
		TRACKED_TEST(a_fork_is_followed_by_one_sweep),
		TRACKED_TEST(probes_that_are_perf_events_need_no_sweep),
		TRACKED_TEST(no_sweep_comes_once_the_first_thread_is_gone),
		TRACKED_TEST(a_first_thread_that_ends_just_after_a_sweep_takes_the_filter_with_it),
		TRACKED_TEST(what_happened_during_a_stop_is_found_at_the_start),
		TRACKED_TEST(a_library_that_is_overwritten_is_dropped_and_then_looked_for_again),
		TRACKED_TEST(the_listeners_error_is_passed_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
