#include "profile/interval.h"
#include "profiles.h"

/* A dump of one function, whose calls took these wall times. */
static struct profile dump_of(const uint64_t *wall_ns, size_t count)
{
	struct profile profile = make_profile("");
	struct profile_function *function = add_function(&profile, "foo");

	for (size_t i = 0; i < count; i++)
		ADD_CALL(&profile, &function->tally, wall_ns[i]);
	return profile;
}

/* Frees both dumps. */
static struct profile between(struct profile *earlier, struct profile *later)
{
	struct profile interval;

	profile_interval(earlier, later, &interval);
	profile_free(earlier);
	profile_free(later);
	return interval;
}

static void an_interval_holds_only_the_calls_since_the_dump_before(void **state)
{
	static const uint64_t wall_ns[] = { 10, 9000000, 1000, 1000, 5000, 5000 };
	struct profile earlier = dump_of(wall_ns, 2), later = dump_of(wall_ns, 6);
	struct profile interval = between(&earlier, &later);
	const struct stats *wall = &interval.functions[0].tally.counters[WALL];
	uint64_t p99;

	(void)state;
	assert_int_equal(interval.functions[0].tally.calls, 4);
	assert_int_equal(wall->total, 12000);
	assert_true(stats_mean(wall) == 3000 && stats_stddev(wall) == 2000);
	assert_in_range(wall->min, 937, 1000);
	assert_in_range(wall->max, 5000, 5313);
	assert_true(stats_percentile(wall, PERCENTILE_99, &p99));
	assert_in_range(p99, 4750, 5250);
	profile_free(&interval);
}

static void new_extremes_and_a_single_call_are_exact(void **state)
{
	static const uint64_t wall_ns[] = { 5000, 1001, 9001, 3333 };
	struct profile first = dump_of(wall_ns, 1), second = dump_of(wall_ns, 3);
	struct profile records = between(&first, &second);

	(void)state;
	first = dump_of(wall_ns, 3);
	second = dump_of(wall_ns, 4);

	struct profile single = between(&first, &second);

	assert_int_equal(records.functions[0].tally.counters[WALL].min, 1001);
	assert_int_equal(records.functions[0].tally.counters[WALL].max, 9001);
	assert_int_equal(single.functions[0].tally.counters[WALL].min, 3333);
	assert_int_equal(single.functions[0].tally.counters[WALL].max, 3333);
	profile_free(&records);
	profile_free(&single);
}

static void a_dump_that_lags_behind_the_one_before_gives_zeros(void **state)
{
	static const uint64_t wall_ns[] = { 100, 200, 300 };
	struct profile earlier = dump_of(wall_ns, 3), later = dump_of(wall_ns, 2);
	struct profile interval = between(&earlier, &later);
	const struct stats *wall = &interval.functions[0].tally.counters[WALL];

	(void)state;
	assert_int_equal(interval.functions[0].tally.calls, 0);
	assert_true(!wall->samples && !wall->total && !wall->sum && !wall->sum_of_squares);
	assert_int_equal(wall->histogram.count, 0);
	profile_free(&interval);
}

static void threads_are_matched_by_id_and_new_functions_count_whole(void **state)
{
	struct profile earlier = dump_of(NULL, 0), later = dump_of(NULL, 0);

	(void)state;
	add_thread(&earlier, earlier.functions, 7)->calls = 10;
	add_thread(&earlier, earlier.functions, 8)->calls = 20;
	add_thread(&later, later.functions, 9)->calls = 3;
	add_thread(&later, later.functions, 8)->calls = 22;
	add_thread(&later, later.functions, 7)->calls = 11;
	add_function(&later, "loaded_later")->tally.calls = 5;

	struct profile interval = between(&earlier, &later);

	assert_int_equal(interval.functions[0].threads[0].tally.calls, 3);
	assert_int_equal(interval.functions[0].threads[1].tally.calls, 2);
	assert_int_equal(interval.functions[0].threads[2].tally.calls, 1);
	assert_int_equal(interval.functions[1].tally.calls, 5);
	profile_free(&interval);
}

static void after_a_reset_the_interval_starts_at_the_reset(void **state)
{
	static const uint64_t wall_ns[] = { 10, 20, 30 };

	(void)state;
	for (uint64_t resets = 0; resets <= 1; resets++) {
		struct profile earlier = dump_of(wall_ns, 2), later = dump_of(wall_ns, 3);

		later.resets = resets;
		later.counted_from_ns = 2500000000;
		later.elapsed_ns = 3000000000;

		struct profile interval = between(&earlier, &later);

		assert_int_equal(interval.functions[0].tally.calls, 3);
		assert_int_equal(profile_counted_ns(&interval), 500000000);
		profile_free(&interval);
	}
}

static void a_function_that_starts_later_resets_no_other(void **state)
{
	struct profile earlier = make_profile(""), later = make_profile("");

	(void)state;
	earlier.elapsed_ns = 2000;
	later.elapsed_ns = 3000;
	add_function(&earlier, "named")->tally.calls = 10;
	add_function(&earlier, "added_before")->tally.calls = 20;
	add_function(&earlier, "added_again")->tally.calls = 30;
	add_function(&later, "named")->tally.calls = 11;
	add_function(&later, "added_before")->tally.calls = 22;
	add_function(&later, "added_again")->tally.calls = 33;
	earlier.functions[1].counted_from_ns = later.functions[1].counted_from_ns = 1500;
	later.functions[2].counted_from_ns = 2600;
	/* Throttled for 250 of its first 500 ns, and for 500 of the next 1000. */
	earlier.functions[1].estimate.unobserved = later.functions[1].estimate.unobserved = 0.5;
	later.functions[2].estimate.unobserved = 0.25;

	struct profile interval = between(&earlier, &later);

	assert_int_equal(profile_counted_ns(&interval), 1000);
	assert_int_equal(interval.functions[0].tally.calls, 1);
	assert_int_equal(interval.functions[1].tally.calls, 2);
	assert_int_equal(interval.functions[2].tally.calls, 33);
	assert_int_equal(profile_function_counted_ns(&interval, &interval.functions[1]), 1000);
	assert_int_equal(profile_function_counted_ns(&interval, &interval.functions[2]), 400);
	assert_float_equal(interval.functions[1].estimate.unobserved, 0.5, 1e-6);
	assert_float_equal(interval.functions[2].estimate.unobserved, 0.25, 1e-6);
	profile_free(&interval);
}

static void a_row_that_was_dropped_does_not_shift_the_others(void **state)
{
	struct profile earlier = make_profile(""), later = make_profile("");

	(void)state;
	add_function(&earlier, "dropped")->tally.calls = 100;
	add_function(&earlier, "kept")->tally.calls = 5;
	add_function(&later, "kept")->tally.calls = 7;
	add_function(&later, "fresh")->tally.calls = 3;

	struct profile interval = between(&earlier, &later);

	assert_int_equal(interval.functions[0].tally.calls, 2);
	assert_int_equal(interval.functions[1].tally.calls, 3);
	profile_free(&interval);
}

static void a_tree_keeps_the_paths_that_grew_also_if_its_thread_was_renamed(void **state)
{
	struct profile earlier = make_profile(""), later = make_profile("");

	(void)state;
	plant_tree(&earlier.sampling.tree, "prog", 4, 10);
	plant_tree(&later.sampling.tree, "worker", 4, 25);

	struct profile interval = between(&earlier, &later);
	const struct profile_tree *tree = &interval.sampling.tree;

	assert_int_equal(tree->path_count, 2);
	assert_int_equal(tree->paths[1].parent, 0);
	assert_string_equal(tree->frames[tree->paths[1].frame].name, "busy");
	assert_int_equal(tree->paths[1].values[0], 15);
	profile_free(&interval);
}

static void only_new_slow_calls_are_in_the_interval(void **state)
{
	struct profile earlier = dump_of(NULL, 0), later = dump_of(NULL, 0);

	(void)state;
	add_slow_call(&earlier, 900);
	add_slow_call(&later, 900);
	add_slow_call(&later, 800);

	struct profile interval = between(&earlier, &later);

	assert_int_equal(interval.functions[0].slowest_count, 1);
	assert_int_equal(interval.functions[0].slowest[0].counters[WALL], 800);
	profile_free(&interval);
}

static void the_estimate_and_the_overhead_are_the_intervals_own(void **state)
{
	struct profile earlier = dump_of(NULL, 0), later = dump_of(NULL, 0);

	(void)state;
	/* Probes were in for the first two seconds, and for a quarter of the next two. */
	earlier.functions[0].tally.calls = 2000;
	earlier.overhead = (struct profile_overhead){ true, 1000000000, 1, 0, 0 };
	later.elapsed_ns = 2 * earlier.elapsed_ns;
	later.functions[0].tally.calls = 2500;
	later.functions[0].estimate = (struct profile_estimate){ 0.375, 90000, 2500, 0 };
	later.overhead = (struct profile_overhead){ true, 1250000000, 1.25 / 2.75, 0, 0 };

	struct profile interval;

	profile_interval(&earlier, &later, &interval);
	assert_float_equal(interval.functions[0].estimate.unobserved, 0.75, 1e-6);
	assert_float_equal(interval.functions[0].estimate.calls, 88000, 1e-3);
	assert_true(interval.overhead.is_known);
	assert_float_equal(interval.overhead.slowdown, 0.25 / 1.75, 1e-6);
	profile_free(&interval);

	/* The rise of a lower bound is one too. */
	profile_set_delay_share(&later.overhead, profile_delay_share(&later), false);
	interval = between(&earlier, &later);
	assert_false(interval.overhead.is_known);
	assert_float_equal(interval.overhead.slowdown_at_least, 0.25 / 1.75, 1e-6);
	profile_free(&interval);
}

static void an_interval_after_an_unknown_estimate_has_none(void **state)
{
	struct profile earlier = dump_of(NULL, 0), later = dump_of(NULL, 0);

	(void)state;
	earlier.functions[0].tally.calls = 2000;
	earlier.functions[0].estimate = (struct profile_estimate){ 0.9, 0, 2000, 0 };
	later.elapsed_ns = 2 * earlier.elapsed_ns;
	later.functions[0].tally.calls = 4000;
	later.functions[0].estimate = (struct profile_estimate){ 0.9, 900000, 4000, 0 };

	struct profile interval = between(&earlier, &later);

	assert_float_equal(interval.functions[0].estimate.calls, 0, 1e-3);
	assert_float_equal(interval.functions[0].estimate.calls_low, 2000, 1e-3);
	profile_free(&interval);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_interval_holds_only_the_calls_since_the_dump_before),
		cmocka_unit_test(new_extremes_and_a_single_call_are_exact),
		cmocka_unit_test(a_dump_that_lags_behind_the_one_before_gives_zeros),
		cmocka_unit_test(threads_are_matched_by_id_and_new_functions_count_whole),
		cmocka_unit_test(after_a_reset_the_interval_starts_at_the_reset),
		cmocka_unit_test(a_function_that_starts_later_resets_no_other),
		cmocka_unit_test(a_row_that_was_dropped_does_not_shift_the_others),
		cmocka_unit_test(a_tree_keeps_the_paths_that_grew_also_if_its_thread_was_renamed),
		cmocka_unit_test(only_new_slow_calls_are_in_the_interval),
		cmocka_unit_test(the_estimate_and_the_overhead_are_the_intervals_own),
		cmocka_unit_test(an_interval_after_an_unknown_estimate_has_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
