/* The roles beyond a plain entry and return, and what a handler may not change. */
#include "hook_machine.h"

#include <pthread.h>
#include <sys/wait.h>

static void handlers_keep_registers_flags_and_the_red_zone(void **state)
{
	static const uint32_t roles[] = { ROLE_ENTRY, ROLE_RETURN, ROLE_ENTRY | ROLE_RETURN,
					  ROLE_TAIL };
	uint64_t seed = 1, *sp = (uint64_t *)sp_at(0, 0);

	rig_open((struct rig_options){ .engine.slowest = 2 });
	for (int turn = 0; turn < 4000; turn++) {
		bool is_in_go = turn / 1000 % 2;
		struct hook_site site = site_with(
			(struct site){ .roles = roles[turn % 4] | (is_in_go ? ROLE_GO : 0) },
			is_in_go ? HOOK_IN_GO : 0);
		struct machine before, after;

		for (size_t i = 0; i < ARRAY_SIZE(before.values); i++)
			before.values[i] = next_random(&seed);
		before.flags = next_random(&seed) & FLAGS;
		before.values[SP] = (uint64_t)sp;
		for (uint64_t *word = sp - STACK_WORDS / 2; word < sp; word++)
			*word = UNTOUCHED;
		after = before;
		hit_site(&site, &after);
		after.flags &= FLAGS;
		assert_true(memcmp(&before, &after, sizeof(before)) == 0);
		for (int i = 1; !is_in_go && i <= RED_ZONE / 8; i++)
			assert_int_equal(sp[-i], UNTOUCHED);
		assert_in_range(bytes_used_below(sp), 16,
				is_in_go ? MOST_GO_STACK_BYTES : RED_ZONE + MOST_STACK_BYTES);
	}
	rig_read();
	assert_fates(0, 2000, 2000, 0, 0);
}

static void a_tail_call_ends_with_its_callee_and_a_loop_is_no_call(void **state)
{
	rig_open((struct rig_options){ 0 });
	for (int i = 0; i < 3; i++) {
		hit(ROLE_ENTRY, 0, sp_at(0, 0));
		hit(ROLE_LOOP, 0, sp_at(0, 0));
		hit(ROLE_ENTRY, 0, sp_at(0, 0));
		hit(ROLE_TAIL, 0, sp_at(0, 0));
		hit(ROLE_ENTRY, 1, sp_at(0, 0));
		hit(ROLE_RETURN, 0, sp_at(0, 0));
	}
	rig_read();
	assert_fates(0, 3, 3, 0, 0);
	assert_int_equal(calls_on("01"), 3);
}

static void a_conditional_jump_counts_only_if_it_is_taken(void **state)
{
	struct site loop = { .roles = ROLE_LOOP, .condition = { CONDITION_FLAGS, IF_EQUAL, 0, 0 } };

	rig_open((struct rig_options){ 0 });
	for (uint32_t is_taken = 0; is_taken < 2; is_taken++) {
		hit(ROLE_ENTRY, is_taken, sp_at(0, 0));
		hit_with(loop, 0,
			 (struct machine){ .values[SP] = sp_at(0, 0),
					   .flags = is_taken ? ZERO_FLAG : 0 });
		hit(ROLE_ENTRY, is_taken, sp_at(0, 0));
		hit(ROLE_RETURN, 0, sp_at(0, 0));
	}
	rig_read();
	assert_fates(0, 2, 1, 1, 0);
	assert_fates(1, 1, 1, 0, 0);
}

static void an_escape_asks_for_its_return_site_and_then_ends_there(void **state)
{
	struct hook_request request;
	struct tracee *self;

	rig_open((struct rig_options){ 0 });
	assert_int_equal(tracee_open(getpid(), &self), 0);
	for (int i = 0; i < 5; i++) {
		hit(ROLE_ENTRY, 3, sp_at(0, 0));
		hit(ROLE_ESCAPE, 0, sp_at(0, 0));
		if (i == 1)
			assert_int_equal(arena_set_return_sites(self, (uintptr_t)rig.hook,
								(uint64_t[]){ 1, CALLER, 9 }, 3),
					 0);
		if (i > 1)
			hit(ROLE_RETURN_SITE, 0, sp_at(0, 0) + PUSHED);
	}
	tracee_close(self);
	assert_true(arena_next_request(rig.arena, &request));
	assert_true(request.type == REQUEST_RETURN_SITE && request.function == 3 &&
		    request.address == CALLER && request.pid == getpid());
	assert_true(!arena_next_request(rig.arena, &request));
	rig_read();
	assert_fates(3, 5, 5, 0, 0);
	assert_int_equal(tally_of(3)->left_out, 2);
}

static void an_unwinding_that_is_seen_is_timed(void **state)
{
	rig_open((struct rig_options){ 0 });
	arena_set_sees_unwinding(rig.arena, true);
	for (int depth = 0; depth < 3; depth++)
		hit(ROLE_ENTRY, (uint32_t)depth, sp_at(0, depth));
	usleep(5000);
	hit(ROLE_UNWIND, 0, sp_at(0, 1));
	hit(ROLE_RETURN, 0, sp_at(0, 0));
	rig_read();
	assert_fates(0, 1, 1, 0, 0);
	assert_int_equal(tally_of(1)->unwound_timed + tally_of(2)->unwound_timed, 2);
	assert_in_range(tally_of(1)->unwound_wall_ns, 4.9 * NS_PER_MS, stats_of(0, "wall-ns")->sum);
}

static void regions_nest_among_calls(void **state)
{
	rig_open((struct rig_options){ 0 });
	hit(ROLE_ENTRY, 0, sp_at(0, 0));
	for (int i = 0; i < 3; i++) {
		hit(ROLE_REGION_BEGIN, 1, sp_at(0, 1));
		hit(ROLE_ENTRY, 2, sp_at(0, 1) - PUSHED);
		hit(ROLE_RETURN, 0, sp_at(0, 1) - PUSHED);
		if (i != 1)
			hit(ROLE_REGION_END, 1, sp_at(0, 1));
	}
	hit(ROLE_RETURN, 0, sp_at(0, 0));
	rig_read();
	assert_fates(1, 3, 2, 1, 0);
	assert_int_equal(calls_on("012"), 3);
}

static void *resume_and_return(void *unused)
{
	switch_stacks(sp_at(2, 0), sp_at(0, 2));
	hit(ROLE_ENTRY, 2, sp_at(0, 1));
	hit(ROLE_RETURN, 0, sp_at(0, 1));
	hit(ROLE_RETURN, 0, sp_at(0, 0));
	return NULL;
}

static void a_coroutine_keeps_its_calls_when_another_thread_resumes_it(void **state)
{
	pthread_t thread;

	rig_open((struct rig_options){ .engine.threads = true });
	hit(ROLE_ENTRY, 0, sp_at(0, 0));
	switch_stacks(sp_at(0, 2), sp_at(1, 0));
	hit(ROLE_ENTRY, 1, sp_at(1, 1));
	hit(ROLE_RETURN, 0, sp_at(1, 1));
	pthread_create(&thread, NULL, resume_and_return, NULL);
	pthread_join(thread, NULL);
	rig_read();
	assert_fates(0, 1, 1, 0, 0);
	assert_int_equal(calls_on("1") + calls_on("02"), 2);
	assert_int_equal(rig.profile.functions[0].thread_count, 1);
	assert_int_equal(rig.profile.functions[0].threads->tid, gettid());
}

static void a_goroutines_calls_outlast_parking_and_a_move_of_its_stack(void **state)
{
	struct go_g first = goroutine_on(0), second = goroutine_on(1);

	rig_open((struct rig_options){ 0 });
	hit_in_go(ROLE_GO_RUN, 0, &first, sp_at(3, 0));
	hit_in_go(ROLE_ENTRY, 0, &first, sp_at(0, 1));
	hit_in_go(ROLE_GO_PARK, 0, &first, sp_at(0, 2));
	hit_in_go(ROLE_GO_RUN, 0, &second, sp_at(3, 0));
	hit_in_go(ROLE_ENTRY, 1, &second, sp_at(1, 0));
	hit_in_go(ROLE_RETURN, 0, &second, sp_at(1, 0));
	hit_in_go(ROLE_GO_PARK, 0, &second, sp_at(1, 0));
	uint64_t depth_bytes = first.stack_high - sp_at(0, 1);

	first = goroutine_on(2);
	hit_in_go(ROLE_GO_RUN, 0, &first, sp_at(3, 0));
	hit_in_go(ROLE_RETURN, 0, &first, first.stack_high - depth_bytes);
	rig_read();
	assert_fates(0, 1, 1, 0, 0);
	assert_int_equal(calls_on("0") + calls_on("1"), 2);
}

static void a_child_of_vfork_leaves_its_parents_calls_alone(void **state)
{
	rig_open((struct rig_options){ 0 });
	hit(ROLE_ENTRY, 0, sp_at(0, 1));
	hit_with((struct site){ 0 }, HOOK_VFORK, (struct machine){ .values[SP] = sp_at(0, 2) });
	hit(ROLE_RETURN, 0, sp_at(0, 1));
	hit(ROLE_ENTRY, 1, sp_at(0, 0));
	hit_with((struct site){ 0 }, HOOK_VFORK,
		 (struct machine){ .values = { [SP] = sp_at(0, 2), [0] = 99 } });
	rig_read();
	assert_int_equal(tally_of(0)->open, 1);
	assert_int_equal(tally_of(1)->calls, 0);
}

static void *exec_within_call(void *tid)
{
	*(int *)tid = gettid();
	hit(ROLE_ENTRY, 0, sp_at(0, 0));
	hit_with((struct site){ 0 }, HOOK_EXEC,
		 (struct machine){ .values = { [SP] = sp_at(0, 1), [FIRST_ARGUMENT] = 77 } });
	hit(ROLE_RETURN, 0, sp_at(0, 0));
	return NULL;
}

static void set_hold_limit(uint64_t limit_ns)
{
	((struct hook_settings *)(rig.hook + HOOK_SETTINGS_OFFSET))->hold_limit_ns = limit_ns;
}

static void a_hold_lasts_until_its_release_and_is_no_part_of_the_call(void **state)
{
	struct hook_request request;
	pthread_t thread;
	int tid;

	rig_open((struct rig_options){ 0 });
	set_hold_limit(60 * NS_PER_SECOND);
	pthread_create(&thread, NULL, exec_within_call, &tid);
	while (!arena_next_request(rig.arena, &request))
		usleep(100);
	usleep(200000);
	assert_true(pthread_tryjoin_np(thread, NULL));
	assert_true(request.type == REQUEST_EXEC && request.address == 77 && request.tid == tid);
	arena_release(rig.arena, &request);
	pthread_join(thread, NULL);
	rig_read();
	assert_true(stats_of(0, "wall-ns")->subtracted >= 199 * NS_PER_MS);
}

static void after_a_hold_has_run_out_none_waits_until_pmbpf_answers(void **state)
{
	struct hook_request request;
	int tid;

	rig_open((struct rig_options){ 0 });
	set_hold_limit(NS_PER_MS);
	exec_within_call(&tid);
	set_hold_limit(3600 * NS_PER_SECOND);
	exec_within_call(&tid);
	assert_true(!arena_next_request(rig.arena, &request));
	set_hold_limit(20 * NS_PER_MS);
	uint64_t start_ns = monotonic_ns();

	exec_within_call(&tid);
	assert_true(monotonic_ns() - start_ns >= 19 * NS_PER_MS);
	rig_read();
	assert_true(has_warning("too late"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(handlers_keep_registers_flags_and_the_red_zone),
		RIG_TEST(a_tail_call_ends_with_its_callee_and_a_loop_is_no_call),
		RIG_TEST(a_conditional_jump_counts_only_if_it_is_taken),
		RIG_TEST(an_escape_asks_for_its_return_site_and_then_ends_there),
		RIG_TEST(an_unwinding_that_is_seen_is_timed),
		RIG_TEST(regions_nest_among_calls),
		RIG_TEST(a_coroutine_keeps_its_calls_when_another_thread_resumes_it),
		RIG_TEST(a_goroutines_calls_outlast_parking_and_a_move_of_its_stack),
		RIG_TEST(a_child_of_vfork_leaves_its_parents_calls_alone),
		RIG_TEST(a_hold_lasts_until_its_release_and_is_no_part_of_the_call),
		RIG_TEST(after_a_hold_has_run_out_none_waits_until_pmbpf_answers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
