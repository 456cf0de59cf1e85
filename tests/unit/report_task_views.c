/* Views of threads that wait, and of many processes. */
#include "report/diff/idle_waits.h"
#include "trees.h"

#define MS 1000000ULL
#define POOL "c_start;worker;c_cond_wait;[lock]"

struct run {
	struct profile profile;
	struct tree_builder builder;
};

static int set_up(void **state)
{
	struct run *run = alloc_zeroed(1, sizeof(*run));

	run->profile.final = true;
	run->profile.sampling.event = alloc_string("cpu-clock");
	tree_builder_open(&run->builder, &run->profile.sampling.tree,
			  (const char *[]){ "samples", "cpu-ns", OFF_CPU_METRIC }, 3);
	*state = run;
	return 0;
}

static int tear_down(void **state)
{
	struct run *run = *state;

	tree_builder_close(&run->builder);
	profile_free(&run->profile);
	free(run);
	return 0;
}

/* A stack that ends in brackets is a wait. */
static void add_time(struct run *run, struct profile_task task, const char *stack, uint64_t ms)
{
	uint32_t number = tree_copy_task(&run->builder, &task), path = NO_PARENT;
	char *names = alloc_string(stack), *rest;
	bool waits = strchr(stack, '[');

	for (char *name = strtok_r(names, ";", &rest); name; name = strtok_r(NULL, ";", &rest)) {
		const char *module = *name == '['                 ? OFF_CPU_MODULE
				     : strstr(name, "libc.so.6+") ? LIBC
								  : module_of(name);

		path = tree_add_path(&run->builder, path,
				     tree_add_frame(&run->builder, name, module, 0), number);
	}
	tree_add_values(&run->builder, path,
			(uint64_t[]){ waits ? 0 : ms, waits ? 0 : ms * MS, waits ? ms * MS : 0 });
	free(names);
}

/* The process is the hundred at or below the first thread's id. */
static void add_threads(struct run *run, int tid, int count, const char *stack, uint64_t ms)
{
	for (int i = 0; i < count; i++)
		add_time(run, (struct profile_task){ .pid = tid / 100 * 100, .tid = tid + i },
			 stack, ms);
}

static void three_long_waits_are_shown_and_a_pool_is_not(void **state)
{
	struct run *run = *state;
	const struct profile *profile = &run->profile;

	add_threads(run, 100, 1, "main;libc.so.6+0x10;libc.so.6+0x20;[lock]", 500);
	add_threads(run, 101, 1, "c_start;take;std::mutex::lock();c_wait;[lock]", 500);
	add_threads(run, 102, 1, "c_start;fetch;c_read;[pipe]", 300);
	add_threads(run, 103, 1, "c_start;nap;c_nanosleep;[sleep]", 200);
	add_threads(run, 104, 200, POOL, 500);
	ASSERT_SHOWS(profile, "50.0% 500ms [lock]\n30.0% 300ms [pipe]\n20.0% 200ms [sleep]\n",
		     .view.event = NULL);
	ASSERT_SHOWS(profile,
		     "50.0% 50.0% 500ms 500ms take [lock] [off-cpu]\n"
		     "30.0% 30.0% 300ms 300ms fetch [pipe] [off-cpu]\n",
		     .view.event = "off-cpu-ns");
	ASSERT_SHOWS(profile,
		     "201 idle threads are set aside, with 100s of waiting (200 of them in worker",
		     .view.view = "top-down");
	ASSERT_SHOWS(profile, "100s 100s worker [lock]", .view.shows_idle = true);
	ASSERT_SHOWS(profile, "100s 100s worker [lock]", .view.focus = SPECS("worker"));
	ASSERT_SHOWS(profile, "[sleep] 200000000\nremark: 201 idle", .format = "folded");
	ASSERT_HIDES(profile, "c_cond_wait", .format = "csv");
	ASSERT_SHOWS(profile, "c_cond_wait", .format = "json");
}

static void wall_time_is_the_sum_and_samples_know_no_waits(void **state)
{
	struct run *run = *state;
	const struct profile *profile = &run->profile;

	add_threads(run, 100, 1, "main;parse", 600);
	add_threads(run, 100, 1, "main;save;c_fsync;[disk]", 400);
	ASSERT_SHOWS(profile, "60.0% 600ms on the CPU\n40.0% 400ms [disk]\n", .view.event = NULL);
	ASSERT_SHOWS(profile, "100% 0% 1.00s 0 main", .view.view = "top-down");
	ASSERT_SHOWS(profile, "40.0% 40.0% 400ms 400ms save [disk]", .view.by = "thread");
	ASSERT_SHOWS(profile, "40.0% 400ms waiting, charged", .view.charge = SPECS("[disk]"));
	ASSERT_SHOWS(profile, "60.0% of the 1.00s of wall-ns in the samples is left out",
		     .view.focus = SPECS("save"));
	ASSERT_SHOWS(profile, "100% 100% 600 parse", .view.event = "samples");
	ASSERT_HIDES(profile, "disk", .view.event = "samples");
}

static void threads_that_may_be_the_problem_are_never_set_aside(void **state)
{
	static const char *const stuck[] = {
		"c_start;worker;pthread_mutex_lock;c_wait;[lock]",
		"c_start;worker;pthread_rwlock_wrlock;[lock]",
		"c_start;void java.util.concurrent.locks.ReentrantLock.lock();c_cond_wait;[lock]",
		"c_start;std::sys::sync::mutex::futex::Mutex::lock_contended;c_syscall;[lock]",
		"c_start;worker;c_read;[disk]",
	};
	struct run *run = *state;

	for (int i = 0; i < (int)ARRAY_SIZE(stuck); i++) {
		add_threads(run, 100 * (i + 1), 1, "main", 500);
		add_threads(run, 100 * (i + 1) + 1, 20, stuck[i], 500);
	}
	/* All of their process; each the only one of its own; and a few alike, where none runs. */
	add_threads(run, 1000, 20, POOL, 500);
	for (int pid = 2000; pid < 4000; pid += 100)
		add_threads(run, pid, 1, POOL, 500);
	add_threads(run, 5001, 5, POOL, 500);
	add_threads(run, 5006, 1, "c_start;nap;[sleep]", 500);
	ASSERT_HIDES(&run->profile, "idle", .view.event = NULL);
}

static void beside_work_a_thread_that_only_awaits_a_wake_up_is_idle(void **state)
{
	struct run *run = *state;

	add_threads(run, 100, 1, "main", 500);
	add_threads(
		run, 101, 1,
		"c_start;tidy;std::condition_variable::wait(std::unique_lock<std::mutex>&);[lock]",
		400);
	add_threads(run, 101, 1, "c_start;tidy;[run queue]", 100);
	add_threads(run, 103, 1, "c_start;enter;c_sem_wait;[lock]", 500);
	add_threads(run, 102, 1, POOL, 400);
	add_threads(run, 102, 1, "c_start;worker", 100);
	ASSERT_SHOWS(&run->profile, "1 idle thread is set aside, with 500ms of waiting (in tidy",
		     .view.event = NULL);
	ASSERT_SHOWS(&run->profile, "400ms 400ms worker [lock]", .view.event = NULL);
}

static void pythons_pool_is_idle_although_it_waits_for_a_lock(void **state)
{
	struct run *run = *state;

	add_threads(run, 100, 1, "main", 500);
	add_threads(run, 101, 12, "c_start;PyThread_acquire_lock_timed;c_sem_wait;[lock]", 500);
	ASSERT_SHOWS(&run->profile, "12 idle threads", .view.event = NULL);
}

static void a_comparison_drops_the_pools_that_are_idle_in_both_profiles(void **state)
{
	const char *const fetch = "c_start;fetch;c_read;[network]";
	struct run *old = *state, *new;

	set_up((void **)&new);
	add_threads(old, 100, 1, "main", 500);
	add_threads(old, 101, 8, POOL, 500);
	add_threads(old, 150, 10, fetch, 100);
	add_threads(old, 150, 10, "c_start;fetch", 400);
	add_threads(new, 100, 1, "main", 500);
	add_threads(new, 101, 32, POOL, 500);
	add_threads(new, 150, 10, fetch, 500);

	struct profile profiles[] = { old->profile, new->profile };
	char *sentence = idle_waits_drop(profiles);

	assert_non_null(strstr(sentence, "worker [lock]"));
	assert_int_equal(tree_total(&profiles[SIDE_OLD].sampling.tree, 2), 1000 * MS);
	assert_int_equal(tree_total(&profiles[SIDE_NEW].sampling.tree, 2), 5000 * MS);
	free(sentence);
	tear_down((void **)&new);
}

static void a_child_counts_for_the_program_that_it_became(void **state)
{
	struct run *run = *state;

	add_time(run, (struct profile_task){ 1, 1, (char *)"make", NULL, NULL }, "main", 1);
	for (int pid = 2; pid < 5; pid++) {
		add_time(run, (struct profile_task){ pid, pid, (char *)"make", NULL, NULL }, "main",
			 1);
		add_time(run, (struct profile_task){ pid, pid, (char *)"cc", NULL, NULL }, "main",
			 1);
	}
	ASSERT_SHOWS(&run->profile, "make 1 process", .view.by = "comm");
	ASSERT_SHOWS(&run->profile, "cc 3 processes", .view.by = "comm");
}

static void add_compiler(struct run *run, int pid, const char *before, const char *after)
{
	char *line = alloc_printf("/usr/lib/gcc/x86_64-linux-gnu/12/cc1 -quiet %s -Iinclude -Wall "
				  "-Wextra /home/someone/projects/large/src/file%d.c -O2 -g %s",
				  before, pid, after);

	add_time(run, (struct profile_task){ pid, pid, (char *)"cc1", (char *)"cc1", line }, "main",
		 (uint64_t)pid);
	free(line);
}

static void a_group_tells_its_processes_and_a_long_line_what_sets_it_apart(void **state)
{
	struct run *run = *state;
	const struct profile *profile = &run->profile;

	for (int pid = 1; pid <= 500; pid++)
		add_compiler(run, pid, "-DFIRST -DSECOND", "-fPIC");
	ASSERT_SHOWS(profile, "125250 cc1 500 processes", .view.by = "comm",
		     .view.event = "samples");
	ASSERT_SHOWS(profile, "125250 cc1 500 processes\n100% 125250 └ main", .view.by = "comm",
		     .view.view = "bottom-up", .view.event = "samples");
	ASSERT_SHOWS(profile, "/src/file500.c", .view.by = "cmdline", .view.event = "samples");
	ASSERT_SHOWS(profile, "/src/file499.c", .view.by = "cmdline", .view.view = "top-down");
	ASSERT_SHOWS(profile, "470 more groups, with 88.4% in all, are left out; --by comm",
		     .view.by = "cmdline");
}

static void lines_that_differ_only_in_their_order_keep_their_own_rows(void **state)
{
	struct run *run = *state;

	add_compiler(run, 7, "-DFIRST -DSECOND", "-DLAST -DVERY_LAST");
	add_compiler(run, 7, "-DFIRST -DSECOND", "-DVERY_LAST -DLAST");
	ASSERT_SHOWS(&run->profile, " #2 1 process", .view.by = "cmdline", .view.view = "top-down");
}

#define VIEW_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		VIEW_TEST(three_long_waits_are_shown_and_a_pool_is_not),
		VIEW_TEST(wall_time_is_the_sum_and_samples_know_no_waits),
		VIEW_TEST(threads_that_may_be_the_problem_are_never_set_aside),
		VIEW_TEST(beside_work_a_thread_that_only_awaits_a_wake_up_is_idle),
		VIEW_TEST(pythons_pool_is_idle_although_it_waits_for_a_lock),
		VIEW_TEST(a_comparison_drops_the_pools_that_are_idle_in_both_profiles),
		VIEW_TEST(a_child_counts_for_the_program_that_it_became),
		VIEW_TEST(a_group_tells_its_processes_and_a_long_line_what_sets_it_apart),
		VIEW_TEST(lines_that_differ_only_in_their_order_keep_their_own_rows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
