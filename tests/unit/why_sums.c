/* The parts of a call add up, and what --why keeps stays bounded, whatever the kernel side sends.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "engine/uprobe/why_calls.h"
#include "engine/uprobe/why_parts.h"

static uint64_t below(uint64_t limit)
{
	return ((uint64_t)lrand48() << 31 | (uint64_t)lrand48()) % limit;
}

static void parts_add_up_to_the_calls_own_figures(void **state)
{
	struct stack_trace *trace = alloc_zeroed(1, sizeof(*trace));

	(void)state;
	srand48(1);
	for (int round = 0; round < 500; round++) {
		uint64_t scale = 1ULL << below(44), off_ns = 0, cpu_ns = 0;
		struct call_split split = { below(scale), below(scale), 0 };
		struct happenings sums = { 0 };
		struct profile_call call = { 0 };

		split.run_queue_ns = below(split.off_cpu_ns + 1);
		for (uint64_t left = below(1ULL << below(10)); left; left--)
			*ARRAY_APPEND(sums.items, sums.count) = (struct happening){
				.ns = below(scale >> below(10) | 1),
				.count = 1,
				.trace = below(4) ? trace : NULL,
				.reason = below(2) ? RUNNING : (uint32_t)below(WAIT_REASONS),
			};
		parts_describe(&sums, split, &call.why);
		for (size_t i = 0; i < call.why.wait_count; i++) {
			assert_true(!i || call.why.waits[i].ns <= call.why.waits[i - 1].ns);
			off_ns += call.why.waits[i].ns;
		}
		for (size_t i = 0; i < call.why.running_count; i++)
			cpu_ns += call.why.running[i].ns;
		assert_int_equal(off_ns, split.off_cpu_ns);
		assert_int_equal(cpu_ns, split.cpu_ns);
		profile_call_free(&call);
		free(sums.items);
	}
	free(trace);
}

static void time_that_was_not_seen_is_not_given_to_what_was(void **state)
{
	struct happening seen = { .ns = 1000, .count = 1, .reason = WAIT_LOCK };
	struct profile_call call = { 0 };

	(void)state;
	parts_describe(&(struct happenings){ &seen, 1 }, (struct call_split){ 0, 10000, 3000 },
		       &call.why);
	assert_int_equal(call.why.wait_count, 3);
	assert_string_equal(call.why.waits[0].reason, "other");
	assert_int_equal(call.why.waits[0].ns, 6000);
	assert_string_equal(call.why.waits[1].reason, "run queue");
	assert_int_equal(call.why.waits[2].ns, 1000);
	profile_call_free(&call);
}

static uint64_t time_within(struct histories *histories, uint64_t from_ns, uint64_t until_ns)
{
	struct happenings copies = { 0 };
	uint64_t ns = 0;

	histories_copy(histories, 1, from_ns, until_ns, &copies);
	for (size_t i = 0; i < copies.count; i++)
		ns += copies.items[i].ns;
	happenings_free(histories->traces, &copies);
	return ns;
}

static void a_long_history_is_summed_and_loses_nothing(void **state)
{
	const uint64_t many = 300000;
	struct histories histories = { 0 };

	(void)state;
	for (uint64_t i = 0; i < many; i++)
		histories_add(
			&histories, 1,
			(struct happening){ 10 * i, 10 * i + 7, 10 * i + 8, 7, 1, NULL, i % 3 });
	assert_in_range(histories.count, 1, many * 2 / 3);
	assert_int_equal(time_within(&histories, 0, 10 * many), 7 * many);
	assert_int_equal(time_within(&histories, 10 * (many - 100), 10 * (many - 40)), 7 * 60);
	assert_false(histories.has_forgotten);
	histories_free(&histories);
}

static void of_a_flood_that_nobody_asks_for_the_slowest_and_the_latest_stay(void **state)
{
	const uint64_t many = 150000, slow_one = 77;
	struct histories histories = { 0 };
	struct explained_calls calls = { &histories, .slowest = 1, .has_listener = true };
	static struct why_inside inside;

	(void)state;
	for (uint64_t i = 0; i < many; i++) {
		inside.record = (struct why_record){ .time_ns = i,
						     .started_ns = i,
						     .is_ranked = i < 2000,
						     .end.wall_ns = i == slow_one ? many : i };
		explained_add(&calls, &inside, offsetof(struct why_inside, callees));
	}
	assert_in_range(calls.by_start.count, 1, many * 2 / 3);
	assert_non_null(explained_find(&calls, 0, 0, slow_one));
	assert_non_null(explained_find(&calls, 0, 0, many - 1));
	assert_null(explained_find(&calls, 0, 0, slow_one + 1));
	explained_reset(&calls);
	assert_null(explained_find(&calls, 0, 0, slow_one));
	explained_free(&calls);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parts_add_up_to_the_calls_own_figures),
		cmocka_unit_test(time_that_was_not_seen_is_not_given_to_what_was),
		cmocka_unit_test(a_long_history_is_summed_and_loses_nothing),
		cmocka_unit_test(of_a_flood_that_nobody_asks_for_the_slowest_and_the_latest_stay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
