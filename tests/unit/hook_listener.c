/* The calls that the hook tells the listener of. */
#include "hook_machine.h"

#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

struct heard {
	int function, tid, pid;
	uint64_t started_ns, ended_ns, stack, value;
	bool is_unwound;
};

static struct heard *heard;
static size_t heard_count, missed;

static void take(void *context, const struct ended_call *ended)
{
	const struct profile_call *call = &ended->call;

	*ARRAY_APPEND(heard, heard_count) = (struct heard){
		ended->name[0] - '0',
		call->tid,
		ended->pid,
		ended->started_ns,
		ended->ended_ns,
		ended->stack,
		call->value_count ? strtoull(call->values->text, NULL, 10) : 0,
		ended->is_unwound,
	};
}

static void miss(void *context, uint64_t count)
{
	missed += count;
}

/* Function 0 shows its third argument. */
static void listen_with(struct engine_options options)
{
	heard_count = missed = 0;
	options.listener.take = take;
	options.listener.miss = miss;
	options.has_values = true;
	rig_open((struct rig_options){ .engine = options });
	rig_give_rules(0, (struct value_rules){ .shown = { number_in(THIRD_ARGUMENT) },
						.shown_count = 1 });
	rig.is_final = true;
}

static int tids[4];
static int working;

static void *count_up(void *tid)
{
	*(int *)tid = gettid();
	for (uintptr_t i = 0; i < 5000; i++)
		call(0, NULL, (void *)i);
	__atomic_fetch_sub(&working, 1, __ATOMIC_RELAXED);
	return NULL;
}

/* The second pair of threads gets the first one's thread pointers. */
static void each_threads_calls_come_in_their_order(void **state)
{
	uint64_t next[ARRAY_SIZE(tids)] = { 0 };
	pthread_t threads[2];

	listen_with((struct engine_options){ 0 });
	for (size_t first = 0; first < ARRAY_SIZE(tids); first += 2) {
		working = 2;
		for (size_t i = 0; i < 2; i++)
			pthread_create(&threads[i], NULL, count_up, &tids[first + i]);
		while (__atomic_load_n(&working, __ATOMIC_RELAXED))
			batches_drain(rig.arena, 0);
		for (size_t i = 0; i < 2; i++)
			pthread_join(threads[i], NULL);
	}
	arena_reap(rig.arena);
	rig_read();
	assert_int_equal(heard_count, 20000);
	for (const struct heard *at = heard; at < heard + heard_count; at++) {
		size_t thread = 0;

		while (thread < ARRAY_SIZE(tids) - 1 && tids[thread] != at->tid)
			thread++;
		assert_int_equal(at->tid, tids[thread]);
		assert_int_equal(at->pid, getpid());
		assert_int_equal(at->value, next[thread]);
		next[thread]++;
	}
}

static void call_while_clocks_are_aligned(void *unused)
{
	for (int i = 0; i < 3; i++) {
		call(1, NULL, NULL);
		usleep(45000);
		arena_reap(rig.arena);
		batches_drain(rig.arena, 0);
	}
	call(1, NULL, NULL);
}

static void calls_nest_on_the_monotonic_clock(void **state)
{
	const uint64_t slack_ns = NS_PER_MS;

	listen_with((struct engine_options){ 0 });
	uint64_t before_ns = monotonic_ns();

	call(2, call_while_clocks_are_aligned, NULL);
	rig_read();
	assert_int_equal(heard_count, 5);
	assert_in_range(heard[4].started_ns, before_ns - slack_ns, heard[0].started_ns);
	assert_in_range(heard[4].ended_ns, heard[3].ended_ns, monotonic_ns() + slack_ns);
	assert_true(heard[4].ended_ns - heard[4].started_ns >= 134 * NS_PER_MS);
}

static void only_slow_calls_are_told_of_and_kept(void **state)
{
	listen_with((struct engine_options){ .slowest = 100, .slower_than_ns = 30 * NS_PER_MS });
	arena_set_sees_unwinding(rig.arena, true);
	call_often(3, 100);
	hit(ROLE_ENTRY, 1, sp_at(0, 0));
	hit(ROLE_ENTRY, 2, sp_at(0, 1));
	usleep(31000);
	hit(ROLE_UNWIND, 0, sp_at(0, 1));
	hit(ROLE_RETURN, 0, sp_at(0, 0));
	rig_read();
	size_t disturbed = rig.profile.functions[3].slowest_count;

	assert_int_equal(!!disturbed, stats_of(3, "wall-ns")->max >= 30 * NS_PER_MS);
	assert_int_equal(heard_count, disturbed + 2);
	assert_true(heard[disturbed].function == 2 && heard[disturbed].is_unwound);
	assert_true(heard[disturbed + 1].function == 1 && !heard[disturbed + 1].is_unwound);
	assert_int_equal(rig.profile.functions[1].slowest_count, 1);
	assert_int_equal(rig.profile.functions[2].slowest_count, 0);
}

static void a_coroutines_calls_are_on_a_stack_of_their_own(void **state)
{
	listen_with((struct engine_options){ 0 });
	hit(ROLE_ENTRY, 1, sp_at(0, 0));
	switch_stacks(sp_at(0, 2), sp_at(1, 0));
	hit(ROLE_ENTRY, 2, sp_at(1, 1));
	hit(ROLE_ENTRY | ROLE_RETURN, 3, sp_at(1, 2));
	switch_stacks(sp_at(1, 2), sp_at(0, 2));
	hit(ROLE_RETURN, 0, sp_at(0, 0));
	switch_stacks(sp_at(0, 2), sp_at(1, 2));
	hit(ROLE_RETURN, 0, sp_at(1, 1));
	rig_read();
	assert_int_equal(heard_count, 3);
	assert_true(heard[0].stack && !heard[1].stack && heard[2].stack == heard[0].stack);
}

static void calls_beyond_the_rate_or_the_room_are_counted(void **state)
{
	listen_with((struct engine_options){ .listener.most_per_second = 50 });
	for (size_t i = 10; i < HOOK_BATCHES; i++)
		rig.arena->shared->batch_words[i] = 1;
	call_often(1, 5000);
	assert_true(rig.arena->shared->control.untold > 0);
	rig_read();
	assert_int_equal(heard_count, 50);
	assert_int_equal(missed, 4950);
	call_often(1, 1000);
	assert_int_equal(rig.arena->shared->control.untold, 0);
}

static volatile sig_atomic_t handled;

static void on_signal(int number)
{
	call(0, NULL, (void *)1);
	handled++;
}

static void signal_handlers_calls_are_told_of_with_their_own_values(void **state)
{
	size_t calls = 0, in_handlers = 0;

	listen_with((struct engine_options){ 0 });
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	for (; handled < 50 && calls < 200000; calls++)
		call(0, NULL, NULL);
	signal(SIGALRM, SIG_IGN);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	rig_read();
	for (size_t i = 0; i < heard_count; i++)
		in_handlers += heard[i].value;
	assert_int_equal(in_handlers, handled);
	assert_int_equal(heard_count, calls + in_handlers);
}

static void scribbles_on_keys_and_batches_harm_nobody(void **state)
{
	static const char *const texts[] = { "", "one", "a somewhat longer text" };
	uint64_t seed = 1;

	listen_with((struct engine_options){ .slowest = 3 });
	struct hook_shared *shared = rig.arena->shared;

	rig_give_rules(1, (struct value_rules){ .key = text_in(THIRD_ARGUMENT),
						.shown = { text_in(THIRD_ARGUMENT) },
						.shown_count = 1 });
	for (int round = 0; round < 100; round++) {
		if (round % 5 == 0)
			arena_reset(rig.arena);
		for (int i = 0; i < 60; i++)
			call(i % 3, NULL, (void *)texts[i / 3 % 3]);
		for (int i = 0; i < 16; i++)
			scribble(shared->blocks, 4UL * HOOK_BLOCK_BYTES, &seed);
		scribble(shared->batches[0].words, sizeof(shared->batches[0].words), &seed);
		if (round > 50) {
			scribble(&shared->batches[round % 2], offsetof(struct call_batch, words),
				 &seed);
			scribble(shared->batch_words, 32, &seed);
			scribble(&shared->control.batches, 24, &seed);
			scribble(&shared->keys[round % 2], 16, &seed);
		}
		rig_read();
	}
	assert_true(heard_count > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(each_threads_calls_come_in_their_order),
		RIG_TEST(calls_nest_on_the_monotonic_clock),
		RIG_TEST(only_slow_calls_are_told_of_and_kept),
		RIG_TEST(a_coroutines_calls_are_on_a_stack_of_their_own),
		RIG_TEST(calls_beyond_the_rate_or_the_room_are_counted),
		RIG_TEST(signal_handlers_calls_are_told_of_with_their_own_values),
		RIG_TEST(scribbles_on_keys_and_batches_harm_nobody),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
