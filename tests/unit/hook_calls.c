/* The hook and the arena, around real calls in this process. */
#include "hook_rig.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#define SIGNAL_STACK_BYTES (128 << 10)

static void spin_for_ms(void *ms)
{
	for (uint64_t end_ns = thread_cpu_ns() + (uintptr_t)ms * NS_PER_MS;
	     thread_cpu_ns() < end_ns;)
		;
}

static void sleep_for_ms(void *ms)
{
	usleep((useconds_t)(uintptr_t)ms * 1000);
}

static void call_two_thrice(void *unused)
{
	call_often(2, 3);
}

static void call_one_and_two(void *unused)
{
	call(1, call_two_thrice, NULL);
	call(2, NULL, NULL);
}

static void counts_calls_on_their_paths(void **state)
{
	rig_open((struct rig_options){ 0 });
	for (int i = 0; i < 1000; i++)
		call(0, call_one_and_two, NULL);
	rig_read();
	assert_fates(0, 1000, 1000, 0, 0);
	assert_fates(2, 4000, 4000, 0, 0);
	assert_int_equal(calls_on("0"), 1000);
	assert_int_equal(calls_on("012"), 3000);
	assert_int_equal(calls_on("02"), 1000);
	assert_int_equal(stats_of(0, "wall-ns")->total, stats_of(0, "wall-ns")->self +
								stats_of(1, "wall-ns")->self +
								stats_of(2, "wall-ns")->self);
	const struct histogram *histogram = &stats_of(2, "wall-ns")->histogram;
	uint64_t bucketed = 0;

	for (size_t i = 0; i < histogram->count; i++)
		bucketed += histogram->buckets[i].count;
	assert_int_equal(bucketed, 4000);
	assert_int_equal(rig.profile.warnings.count, 0);
}

static void without_rights_only_wall_time_is_measured(void **state)
{
	rig_open((struct rig_options){ 0 });
	uint64_t start_ns = monotonic_ns();

	call(0, sleep_for_ms, (void *)20);
	uint64_t elapsed_ns = monotonic_ns() - start_ns;

	rig_read();
	assert_in_range(stats_of(0, "wall-ns")->sum, 19.9 * NS_PER_MS, elapsed_ns * 1.005);
	for (size_t i = 1; i < rig.profile.event_count; i++)
		assert_non_null(rig.profile.events[i].reason);
}

static void recurse(void *depth)
{
	if (depth)
		call(0, recurse, (char *)depth - 1);
}

static void a_recursion_counts_once_in_the_total(void **state)
{
	rig_open((struct rig_options){ 0 });
	recurse((void *)(MAX_DEPTH + 10));
	rig_read();
	assert_fates(0, MAX_DEPTH + 10, MAX_DEPTH, 0, 10);
	assert_int_equal(stats_of(0, "wall-ns")->total, stats_of(0, "wall-ns")->max);
	assert_int_equal(stats_of(0, "wall-ns")->total, stats_of(0, "wall-ns")->self);
	assert_int_equal(rig.profile.calls.path_count, MAX_PATH_LENGTH);
	assert_true(has_warning("call paths are cut") && has_warning("nested more than"));
}

static sigjmp_buf landing;

static void leave(void *unused)
{
	siglongjmp(landing, 1);
}

static void call_and_leave(void *unused)
{
	if (!sigsetjmp(landing, 0))
		call(1, leave, NULL);
}

static void a_longjmp_unwinds_the_calls_that_it_leaves(void **state)
{
	rig_open((struct rig_options){ 0 });
	for (int i = 0; i < 10; i++)
		call(0, call_and_leave, NULL);
	rig_read();
	assert_fates(0, 10, 10, 0, 0);
	assert_fates(1, 10, 0, 10, 0);
}

static void outdate_zero(void *unused)
{
	arena_outdate(rig.arena, 0);
	rig_read();
	assert_fates(0, 1, 0, 0, 1);
	call(1, NULL, NULL);
}

static void reset(void *unused)
{
	arena_reset(rig.arena);
	call(1, NULL, NULL);
}

static void outdated_calls_are_lost_and_a_reset_forgets_all(void **state)
{
	rig_open((struct rig_options){ 0 });
	call(0, outdate_zero, NULL);
	rig_read();
	assert_fates(0, 1, 0, 0, 1);
	assert_int_equal(calls_on("1"), 1);
	call(0, reset, NULL);
	rig_read();
	assert_fates(0, 0, 0, 0, 0);
	assert_fates(1, 1, 1, 0, 0);
}

static void muted_and_stopped_calls_are_not_counted(void **state)
{
	struct meter_function functions[FUNCTIONS] = { 0 };
	struct meter meter = { .functions = functions, .function_count = FUNCTIONS };

	rig_open((struct rig_options){ 0 });
	call_often(0, 5);
	arena_mute(rig.arena, 0, true);
	call_often(0, 7);
	arena_mute(rig.arena, 0, false);
	arena_switch(rig.arena, false);
	call_often(0, 100);
	arena_switch(rig.arena, true);
	call_often(0, 1);
	rig_read();
	assert_fates(0, 6, 6, 0, 0);
	arena_reset(rig.arena);
	call_often(0, 1);
	arena_reap(rig.arena);
	arena_meter(rig.arena, &meter);
	assert_int_equal(functions[0].hits[0] + functions[0].hits[1], 14);
	assert_int_equal(functions[0].counted_hits, 7);
	assert_int_equal(meter.last_tids[1], gettid());
}

static void end_thread(void *unused)
{
	pthread_exit(NULL);
}

static void *work(void *tid)
{
	*(int *)tid = gettid();
	call_often(0, 100);
	call(1, end_thread, NULL);
	return NULL;
}

static int run_thread(void *stack)
{
	pthread_attr_t attributes;
	pthread_t thread;
	int tid;

	pthread_attr_init(&attributes);
	if (stack)
		pthread_attr_setstack(&attributes, stack, 1 << 20);
	assert_int_equal(pthread_create(&thread, &attributes, work, &tid), 0);
	pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
	while (!kill(tid, 0))
		sched_yield();
	return tid;
}

static void threads_that_reuse_a_thread_pointer_are_told_apart(void **state)
{
	int tids[4];

	rig_open((struct rig_options){ .engine.threads = true });
	for (size_t i = 0; i < ARRAY_SIZE(tids); i++)
		tids[i] = run_thread(NULL);
	rig_read();
	assert_fates(1, 4, 0, 4, 0);
	assert_int_equal(rig.profile.functions[0].thread_count, 4);
	for (size_t i = 0; i < ARRAY_SIZE(tids); i++) {
		const struct profile_thread *thread = rig.profile.functions[0].threads;

		while (thread->tid != tids[i])
			thread++;
		assert_int_equal(thread->tally.returned, 100);
		assert_int_equal(thread->pid, getpid());
	}
}

static size_t private_pages(void)
{
	static unsigned char pages[HOOK_PRIVATE_BYTES / 4096];
	size_t count = 0;

	assert_int_equal(mincore(rig.hook + HOOK_PRIVATE_OFFSET, HOOK_PRIVATE_BYTES, pages), 0);
	for (size_t i = 0; i < sizeof(pages); i++)
		count += pages[i] & 1;
	return count;
}

static void memory_is_flat_in_threads_that_have_ended(void **state)
{
	char *stacks =
		mmap(NULL, 4 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t pages = 0;

	rig_open((struct rig_options){ 0 });
	for (size_t i = 0; i < 200; i++) {
		run_thread(stacks + i * 8192);
		arena_reap(rig.arena);
		pages = i == 10 ? private_pages() : pages;
	}
	rig_read();
	assert_fates(0, 20000, 20000, 0, 0);
	assert_fates(1, 200, 0, 200, 0);
	assert_in_range(private_pages(), pages, pages + 2);
	assert_in_range(rig.arena->shared->control.blocks.used, 1, 4);
	munmap(stacks, 4 << 20);
}

static int fork_and_call(void)
{
	int status, child = fork();

	if (!child) {
		call_often(0, 10);
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	return child;
}

static void a_forked_child_counts_nothing(void **state)
{
	rig_open((struct rig_options){ 0 });
	call_often(0, 1);
	fork_and_call();
	rig_read();
	assert_fates(0, 1, 1, 0, 0);
}

static void a_child_that_is_followed_counts_for_itself(void **state)
{
	rig_open((struct rig_options){ .children = true, .engine.threads = true });
	call_often(0, 1);
	int child = fork_and_call();

	rig_read();
	assert_fates(0, 11, 11, 0, 0);
	const struct profile_thread *thread = &rig.profile.functions[0].threads[child > getpid()];

	assert_int_equal(thread->pid, child);
	assert_int_equal(thread->tally.calls, 10);
}

static volatile sig_atomic_t handled, jumps_out;
static volatile long bodies;

static void count_body(void *unused)
{
	bodies++;
}

static void on_signal(int number)
{
	call(2, NULL, NULL);
	if (++handled % 2 && jumps_out)
		siglongjmp(landing, 1);
}

static void call_under_signals(void *unused)
{
	struct itimerval often = { { 0, 200 }, { 0, 200 } };

	if (!sigsetjmp(landing, 1))
		setitimer(ITIMER_REAL, &often, NULL);
	while (handled < 1000)
		call(1, count_body, NULL);
	signal(SIGALRM, SIG_IGN);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}

static void run_under_signals(bool with_jumps, int flags)
{
	rig_open((struct rig_options){ 0 });
	handled = 0;
	bodies = 0;
	jumps_out = with_jumps;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = flags }, NULL);
	call(0, call_under_signals, NULL);
	rig_read();
	assert_fates(0, 1, 1, 0, 0);
	assert_fates(2, handled, handled, 0, 0);
}

static void signal_handlers_may_interrupt_the_hook(void **state)
{
	run_under_signals(false, 0);
	assert_fates(1, bodies, bodies, 0, 0);
}

/* A call that is left between its entry and its body has been counted, and has not run. */
static void signal_handlers_may_leave_the_hook(void **state)
{
	run_under_signals(true, 0);
	assert_in_range(tally_of(1)->calls, bodies, bodies + handled / 2 + 1);
	assert_in_range(tally_of(1)->returned, bodies - handled / 2 - 1, bodies);
}

static void a_signal_stack_may_lie_above_the_calls(void **state)
{
	stack_t above = { __builtin_alloca(SIGNAL_STACK_BYTES), 0, SIGNAL_STACK_BYTES }, before;

	assert_int_equal(sigaltstack(&above, &before), 0);
	run_under_signals(false, SA_ONSTACK);
	sigaltstack(&before, NULL);
	assert_fates(1, bodies, bodies, 0, 0);
}

static void the_slowest_calls_are_kept_with_their_callers(void **state)
{
	struct timespec before;

	rig_open((struct rig_options){ .engine.slowest = 2 });
	clock_gettime(CLOCK_REALTIME, &before);
	call_often(0, 100);
	for (uintptr_t ms = 10; ms <= 30; ms += 10)
		stub_hooked(rig.sites[0], sleep_for_ms, (void *)ms);
	rig_read();
	const struct profile_call *slowest = rig.profile.functions[0].slowest;

	assert_int_equal(rig.profile.functions[0].slowest_count, 2);
	assert_int_equal(slowest->counters[0], stats_of(0, "wall-ns")->max);
	assert_in_range(slowest[1].counters[0], 19.9 * NS_PER_MS, slowest->counters[0]);
	assert_string_equal(slowest->caller, __func__);
	assert_int_equal(slowest->tid, gettid());
	assert_in_range(slowest->started_unix_ns / NS_PER_SECOND, before.tv_sec, time(NULL) + 1);
}

static void sleep_and_spin(void *unused)
{
	for (int i = 0; i < 5; i++)
		call(1, sleep_for_ms, (void *)4);
	call(2, spin_for_ms, (void *)20);
}

static long switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void *wait_and_work(void *switch_count)
{
	long before = switches();

	call(0, sleep_and_spin, NULL);
	*(long *)switch_count = switches() - before;
	return NULL;
}

static void the_scheduler_tells_cpu_time_from_waits(void **state)
{
	long in_first, in_other;
	pthread_t thread;

	rig_open((struct rig_options){ .bpf = true, .engine.slowest = 1 });
	wait_and_work(&in_first);
	pthread_create(&thread, NULL, wait_and_work, &in_other);
	pthread_join(thread, NULL);
	rig_read();
	assert_in_range(stats_of(0, "context-switches")->total, 10, in_first + in_other);
	/* A sleep's timer runs before its thread has left the CPU, which an emulator makes long. */
	assert_true(stats_of(1, "off-cpu-ns")->total >= 10 * (4 * NS_PER_MS) / 2);
	assert_true(stats_of(2, "cpu-ns")->min >= 19 * NS_PER_MS);
	for (int id = 0; id < 3; id++)
		assert_int_equal(stats_of(id, "cpu-ns")->total + stats_of(id, "off-cpu-ns")->total,
				 stats_of(id, "wall-ns")->total);
	assert_int_equal(stats_of(0, "off-cpu-ns")->total - stats_of(0, "off-cpu-ns")->self,
			 stats_of(1, "off-cpu-ns")->total + stats_of(2, "off-cpu-ns")->total);
	assert_true(rig.profile.functions[1].slowest->blocked_ns > 0);
}

static void a_child_that_is_followed_has_waits_of_its_own(void **state)
{
	rig_open((struct rig_options){ .bpf = true, .children = true });
	call_often(0, 1);
	int child = fork();

	if (!child) {
		call(1, sleep_for_ms, (void *)40);
		_exit(0);
	}
	assert_int_equal(waitpid(child, NULL, 0), child);
	rig_read();
	assert_true(stats_of(1, "off-cpu-ns")->total >= 20 * NS_PER_MS);
}

static void a_wait_whose_end_is_not_reported_makes_its_call_incomplete(void **state)
{
	rig_open((struct rig_options){ .bpf = true, .misses_switch_ins = true });
	call(0, sleep_for_ms, (void *)40);
	rig_read();
	assert_int_equal(tally_of(0)->incomplete, 1);
	assert_true(stats_of(0, "off-cpu-ns")->total >= 20 * NS_PER_MS);
	assert_true(has_warning("too few wake-ups"));
}

static void scribbles_harm_neither_the_hook_nor_the_readout(void **state)
{
	struct meter_function functions[FUNCTIONS] = { 0 };
	struct meter meter = { .functions = functions, .function_count = FUNCTIONS };
	struct hook_request request;
	uint64_t seed = 1;

	for (int run = 0; run < 4; run++) {
		rig_open((struct rig_options){ .engine = { .slowest = 3, .threads = run % 2 } });
		struct hook_shared *shared = rig.arena->shared;

		for (int round = 0; round < 50; round++) {
			call(0, call_one_and_two, NULL);
			recurse((void *)5);
			for (int i = 0; i < 8; i++)
				scribble(shared->blocks, 2UL * HOOK_BLOCK_BYTES, &seed);
			if (round > 30) {
				scribble(&shared->control,
					 offsetof(struct hook_shared, requests[2]), &seed);
				scribble(shared->shard_words, 32, &seed);
				scribble(shared->shards, 2 * sizeof(struct hook_shard), &seed);
				scribble(shared->block_words, 32, &seed);
			}
			for (int i = 0;
			     i < HOOK_REQUESTS && arena_next_request(rig.arena, &request); i++)
				assert_int_equal(request.pid, getpid());
			arena_meter(rig.arena, &meter);
			rig_read();
		}
		assert_int_equal(ftruncate(arena_files(rig.arena)->shared_fd, 0), -1);
		rig_close(NULL);
		memset(&rig, 0, sizeof(rig));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(counts_calls_on_their_paths),
		RIG_TEST(without_rights_only_wall_time_is_measured),
		RIG_TEST(a_recursion_counts_once_in_the_total),
		RIG_TEST(a_longjmp_unwinds_the_calls_that_it_leaves),
		RIG_TEST(outdated_calls_are_lost_and_a_reset_forgets_all),
		RIG_TEST(muted_and_stopped_calls_are_not_counted),
		RIG_TEST(threads_that_reuse_a_thread_pointer_are_told_apart),
		RIG_TEST(memory_is_flat_in_threads_that_have_ended),
		RIG_TEST(a_forked_child_counts_nothing),
		RIG_TEST(a_child_that_is_followed_counts_for_itself),
		RIG_TEST(signal_handlers_may_interrupt_the_hook),
		RIG_TEST(signal_handlers_may_leave_the_hook),
		RIG_TEST(a_signal_stack_may_lie_above_the_calls),
		RIG_TEST(the_slowest_calls_are_kept_with_their_callers),
		RIG_TEST(the_scheduler_tells_cpu_time_from_waits),
		RIG_TEST(a_child_that_is_followed_has_waits_of_its_own),
		RIG_TEST(a_wait_whose_end_is_not_reported_makes_its_call_incomplete),
		RIG_TEST(scribbles_harm_neither_the_hook_nor_the_readout),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
