#include <math.h>

#include "core/str.h"
#include "profile/inference.h"
#include "profile/runs.h"
#include "report.h"
#include "report/diff/diff.h"

#define CALLS 1000
#define RUNS(...) (const double[]){ __VA_ARGS__ }, ARRAY_SIZE(((double[]){ __VA_ARGS__ }))

/* What the running test compares. */
static struct profile old, new;
static struct comparison comparison;
static bool compares_totals;

static int forget(void **state)
{
	(void)state;
	compares_totals = false;
	comparison_free(&comparison);
	profile_free(&old);
	profile_free(&new);
	return 0;
}

/* Each call takes that much of every event. */
static void add_row(struct profile *run, const char *name, double mean, double noise)
{
	struct tally *tally = &add_function(run, name)->tally;

	tally->calls = tally->returned = CALLS;
	for (size_t i = 0; i < run->event_count; i++)
		tally->counters[i] = (struct stats){ .samples = CALLS,
						     .sum = (uint64_t)llround(mean * CALLS),
						     .min = (uint64_t)mean,
						     .max = (uint64_t)mean,
						     .noise = noise };
}

static struct profile measured(const char *events, double noise, const double *means, size_t count)
{
	struct profile whole = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct profile run = make_profile(events);

		add_row(&run, "foo", means[i], noise);
		profile_add_run(&whole, &run);
	}
	return whole;
}

static int try_gate(const char *event)
{
	comparison_free(&comparison);
	return comparison_make(
		&(struct comparison_request){
			{ &old, &new }, { "old", "new" }, event, true, 0.05, compares_totals },
		&comparison);
}

/* The first change, under a gate of 5%. */
static const struct change *gate(const char *event)
{
	assert_int_equal(try_gate(event), 0);
	return comparison.changes;
}

static void assert_reported(void (*write)(FILE *, const struct comparison *, size_t),
			    const char *part)
{
	struct text_buffer report;

	write(text_buffer_open(&report), &comparison, USUAL_WIDTH);
	assert_holds(text_buffer_close(&report), part);
	assert_lacks(report.text, "\033");
	free(report.text);
}

static void students_bounds_are_those_of_the_printed_tables(void **state)
{
	(void)state;
	assert_float_equal(student_bound(1, 0.05), 12.706, 0.001);
	assert_float_equal(student_bound(4, 0.05), 2.776, 0.001);
	assert_float_equal(student_bound(7, 0.01), 3.499, 0.001);
	assert_float_equal(student_bound(30, 0.001), 3.646, 0.001);
}

static void a_clear_change_is_found_in_spite_of_an_outlier_on_each_side(void **state)
{
	(void)state;
	old = measured("", 0, RUNS(1000, 1010, 990, 5000, 1000));
	new = measured("", 0, RUNS(1200, 1210, 4000, 1190, 1200));

	const struct change *change = gate(NULL);

	assert_string_equal(comparison.basis.event, "cpu-ns");
	assert_true(change->verdict == VERDICT_WORSE && comparison.gate == GATE_FAILED);
	assert_true(change->finding.low > 0.15 && change->finding.low < 0.2 &&
		    change->finding.high > 0.2);
	assert_reported(diff_table_write, "worse: FAIL +19.9%");

	struct profile swapped = old;

	old = new;
	new = swapped;
	assert_true(gate(NULL)->verdict == VERDICT_BETTER && comparison.gate == GATE_PASSED);
}

static void the_table_keeps_every_figure_and_tells_long_names_apart_at_any_width(void **state)
{
	(void)state;
	old = make_profile("");
	new = make_profile("");
	for (int i = 0; i < 2; i++) {
		char *name = alloc_printf("db::Log<%0200d, %s>::add(int)", 1, i ? "Fig" : "Nut");

		add_row(&old, name, 1000, 0);
		add_row(&new, name, 3000, 0);
		free(name);
	}
	gate(NULL);
	for (size_t width = LEAST_WIDTH; width <= 160; width++) {
		struct text_buffer table;
		char *rest;

		diff_table_write(text_buffer_open(&table), &comparison, width);
		text_buffer_close(&table);
		for (const char *const *part =
			     STRINGS("1.00µs", "3.00µs", "1000", "add", "Fig", "Nut");
		     *part; part++)
			assert_holds(table.text, *part);
		for (char *line = strtok_r(table.text, "\n", &rest); line;
		     line = strtok_r(NULL, "\n", &rest))
			assert_in_range(text_width(line), 0, width);
		free(table.text);
	}
}

static void runs_that_disagree_are_inconclusive_however_many_calls_agree(void **state)
{
	(void)state;
	old = measured("", 0, RUNS(800, 900, 1000, 1100, 1200));
	new = measured("", 0, RUNS(1000, 1100, 1200, 1300, 1400));
	assert_true(gate(NULL)->verdict == VERDICT_INCONCLUSIVE && comparison.gate == GATE_PASSED);
	assert_reported(diff_table_write, "1 function may be above the limit");
}

static void a_change_inside_the_noise_is_inconclusive_and_one_out_of_it_is_not(void **state)
{
	(void)state;
	old = measured("", 150, RUNS(0, 0, 0));
	new = measured("", 150, RUNS(60, 60, 60));
	assert_int_equal(gate(NULL)->verdict, VERDICT_INCONCLUSIVE);
	assert_reported(diff_json_write, "\"change\":null,\"low\":-1,\"high\":null");
	profile_free(&new);
	new = measured("", 150, RUNS(900, 900, 900));
	assert_true(gate(NULL)->fails);
}

static void one_run_decides_by_instructions_but_not_by_time(void **state)
{
	(void)state;
	old = measured("instructions", 0, RUNS(2000));
	new = measured("instructions", 0, RUNS(2100));
	assert_true(gate(NULL)->verdict == VERDICT_WORSE && comparison.gate == GATE_PASSED);
	assert_string_equal(comparison.basis.event, "instructions");
	profile_free(&new);
	new = measured("instructions", 0, RUNS(2101));
	assert_true(gate(NULL)->fails);
	assert_true(gate("cpu-ns")->obstacle == OBSTACLE_ONE_RUN &&
		    comparison.gate == GATE_UNDECIDED);
}

static void a_count_that_was_always_zero_is_unchanged_or_infinitely_worse(void **state)
{
	(void)state;
	old = measured("page-faults", 0, RUNS(0, 0));
	new = measured("page-faults", 0, RUNS(0, 0));
	assert_true(gate("faults")->finding.high == 0 && comparison.gate == GATE_PASSED);
	profile_free(&new);
	new = measured("page-faults", 0, RUNS(3, 3));
	assert_true(gate("faults")->fails);
}

static void ticks_are_never_compared_with_cycles(void **state)
{
	struct messages messages;

	(void)state;
	old = measured("-cycles,tsc", 0, RUNS(1000, 1000));
	new = measured("cycles", 0, RUNS(1000, 1000));
	gate(NULL);
	assert_reported(diff_table_write, "only old measured tsc");
	messages_start(&messages);

	int error = try_gate("cycles");

	assert_holds(messages_stop(&messages), "old did not measure 'cycles' (" NO_PMU);
	assert_true(error < 0);
}

static void raw_times_are_judged_only_if_both_are_the_librarys(void **state)
{
	(void)state;
	old = measured("wall-tsc", 0, RUNS(1000, 1000));
	new = measured("wall-tsc", 0, RUNS(1300, 1300));
	old.raw = new.raw = true;
	assert_int_equal(gate(NULL)->obstacle, OBSTACLE_RAW);
	for (int event = WALL; event < FIRST_REQUESTED; event++) {
		old.events[event].reason = alloc_string("the library does not measure it");
		new.events[event].reason = alloc_string("the library does not measure it");
	}
	assert_true(gate(NULL)->fails);
	assert_string_equal(comparison.basis.event, "wall-tsc");
}

static void calls_that_miss_their_callee_do_not_look_better(void **state)
{
	(void)state;
	old = measured("", 0, RUNS(1000, 1000));
	new = measured("", 0, RUNS(100, 100));
	new.functions[0].tally.incomplete = new.functions[0].tally.returned;
	assert_int_equal(gate(NULL)->verdict, VERDICT_INCONCLUSIVE);
}

static void calls_are_for_one_run_and_estimated_ones_are_marked(void **state)
{
	(void)state;
	old = measured("", 0, RUNS(1000, 1000, 1000));
	new = measured("", 0, RUNS(1000, 1000));
	new.functions[0].estimate = (struct profile_estimate){ 0.5, 4000, 2000, 0 };
	gate(NULL);
	assert_reported(diff_table_write, "1000 → ≈2000 foo");
	assert_reported(diff_json_write, "\"calls_change\":1,");
}

static void a_name_stays_text_in_a_terminal(void **state)
{
	(void)state;
	old = measured("", 0, RUNS(1000));
	new = make_profile("");
	add_row(&new, "\033[2J\nx", 1, 0);
	gate(NULL);
	assert_int_equal(comparison.gate, GATE_UNDECIDED);
	assert_reported(diff_table_write, "added - - - 1ns - → 1000 \\x1b[2J\\nx\nremoved");
	assert_reported(diff_table_write, "the other may not have measured it");
	assert_reported(diff_markdown_write, "| `\\x1b[2J\\nx` | added");
}

/* Runs differ by 10%, normally distributed. */
static struct profile noisy(size_t functions, size_t runs, unsigned short seed[3])
{
	struct profile whole = { 0 };

	while (whole.run_count < runs) {
		struct profile run = make_profile("page-faults");

		for (size_t i = 0; i < functions; i++) {
			double radius = sqrt(-2 * log(1 - erand48(seed)));

			add_row(&run, (char[]){ (char)('A' + i), 0 },
				1000 + 100 * radius * cos(2 * M_PI * erand48(seed)), 0);
		}
		profile_add_run(&whole, &run);
	}
	return whole;
}

/* By page faults, whose intervals rest on the runs alone. */
static void unchanged_builds_get_a_verdict_about_once_in_twenty(void **state)
{
	static const size_t shapes[][3] = { { 1, 5, 5 }, { 20, 5, 5 }, { 1, 3, 12 } };
	const int trials = 300;
	unsigned short seed[3] = { 1, 2, 3 };

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		int mistakes = 0;

		for (int trial = 0; trial < trials; trial++) {
			old = noisy(shapes[i][0], shapes[i][1], seed);
			new = noisy(shapes[i][0], shapes[i][2], seed);
			mistakes += gate("page-faults")->verdict != VERDICT_INCONCLUSIVE;
			forget(state);
		}
		assert_in_range(mistakes, trials / 100, trials / 10);
	}
}

static void multiply_calls(struct profile *profile, uint64_t factor)
{
	profile->functions[0].tally.calls *= factor;
}

static void cheaper_calls_that_cost_more_together_are_pointed_out(void **state)
{
	(void)state;
	old = measured("", 0, RUNS(1000, 1000, 1000));
	new = measured("", 0, RUNS(400, 400, 400));
	multiply_calls(&new, 2);
	assert_false(gate(NULL)->has_more_calls);
	multiply_calls(&new, 5);
	assert_true(gate(NULL)->verdict == VERDICT_BETTER && comparison.gate == GATE_PASSED);
	assert_reported(diff_table_write, "better: MORE CALLS");
	assert_reported(diff_markdown_write, "better: MORE CALLS");
	assert_reported(diff_markdown_write, "10.0 times as often, so its calls together cost 4.0");
	assert_reported(diff_json_write, "\"total_change\":3,\"more_calls\":true");
}

static void more_calls_are_pointed_out_though_throttling_hides_their_number(void **state)
{
	(void)state;
	old = measured("", 0, RUNS(1000, 1000, 1000));
	new = measured("", 0, RUNS(400, 400, 400));
	multiply_calls(&new, 10);
	new.functions->estimate.unobserved = 0.9;
	assert_true(gate(NULL)->has_more_calls);
	assert_reported(diff_markdown_write, "at least 10.0 times as often");
}

static void more_time_in_unwound_calls_is_pointed_out(void **state)
{
	(void)state;
	old = measured("", 0, RUNS(1000, 1000, 1000));
	new = measured("", 0, RUNS(1000, 1000, 1000));
	gate(NULL);
	assert_int_equal(comparison.warnings.count, 0);
	new.functions->tally.unwound = new.functions->tally.unwound_timed = 3;
	new.functions->tally.unwound_wall_ns = 90000000;
	gate(NULL);
	assert_reported(diff_markdown_write, "took 30.000 ms a run, and 0.000 ms before");
}

/* Each run's calls, which take 1000 of each event; a recursion makes `depth` of each call. */
static struct profile called(uint64_t depth, const double *calls, size_t count)
{
	struct profile whole = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct profile run = make_profile("page-faults");
		struct tally *tally = &add_function(&run, "foo")->tally;
		uint64_t outermost = (uint64_t)calls[i];

		run.has_exit_status = true;
		tally->calls = tally->returned = depth * outermost;
		for (size_t j = 0; j < run.event_count; j++)
			tally->counters[j] = (struct stats){ .samples = tally->calls,
							     .sum = 1000 * tally->calls,
							     .total = 1000 * outermost };
		profile_add_run(&whole, &run);
	}
	return whole;
}

static void totals_fail_for_more_calls_of_the_same_cost(void **state)
{
	(void)state;
	old = called(1, RUNS(100, 101, 99));
	new = called(1, RUNS(300, 303, 297, 300));
	assert_false(gate(NULL)->fails);
	assert_reported(diff_markdown_write, "--total judges all of them");
	compares_totals = true;
	assert_true(gate(NULL)->fails && !comparison.changes->has_more_calls);
	assert_reported(diff_table_write, "cpu-ns per run");
	assert_reported(diff_table_write, "100µs 300µs 100 → 300 foo");
	assert_reported(diff_json_write, "\"measure\":\"total\",\"per\":\"run\"");
	profile_free(&old);
	old = called(1, RUNS(0, 0, 0));
	assert_true(gate(NULL)->fails);
}

static void totals_count_a_recursion_once_and_go_by_the_spread_of_the_calls(void **state)
{
	(void)state;
	compares_totals = true;
	old = called(1, RUNS(100, 100, 100));
	new = called(4, RUNS(100, 100, 100));
	assert_true(gate("page-faults")->finding.high == 0);
	profile_free(&new);
	new = called(1, RUNS(40, 150, 260));
	assert_int_equal(gate("page-faults")->verdict, VERDICT_INCONCLUSIVE);
}

/* In each run, that many calls have the key `rare`, and the rest `common`. */
static struct profile keyed(const double *rare_calls, size_t count)
{
	struct profile whole = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct profile run = make_profile("");
		struct profile_function *function = add_function(&run, "foo");

		run.has_exit_status = true;
		function->keyed_by = alloc_string("arg0");
		for (int is_rare = 0; is_rare <= (rare_calls[i] > 0); is_rare++) {
			struct profile_key *key = ARRAY_APPEND(function->keys, function->key_count);

			key->key = alloc_string(is_rare ? "rare" : "common");
			key->tally.counters = alloc_zeroed(run.event_count, sizeof(struct stats));
			for (int call = 0; call < (is_rare ? rare_calls[i] : CALLS); call++)
				ADD_CALL(&run, &key->tally, 1000, 1000);
			tally_merge(&function->tally, &key->tally, run.event_count);
		}
		profile_add_run(&whole, &run);
	}
	return whole;
}

static void a_key_has_a_total_of_its_own_which_is_zero_in_a_run_without_it(void **state)
{
	(void)state;
	compares_totals = true;
	old = keyed(RUNS(10, 10, 10));
	new = keyed(RUNS(20, 20, 20));
	assert_true(!gate(NULL)->fails && comparison.gate == GATE_FAILED);
	assert_reported(diff_table_write, "10.0µs 20.0µs 10 → 20 rare");
	profile_free(&new);
	new = keyed(RUNS(0, 30, 30));
	assert_true(!gate(NULL)->fails && comparison.gate == GATE_PASSED);
	assert_reported(diff_table_write, "10.0µs 20.0µs 10 → 20 rare");
}

static void a_throttled_total_is_as_sure_as_the_estimate_of_its_calls(void **state)
{
	(void)state;
	compares_totals = true;
	old = called(1, RUNS(100, 100));
	new = called(1, RUNS(20, 20));
	new.functions->estimate = (struct profile_estimate){ 0.9, 400, 360, 440 };
	assert_true(gate("page-faults")->fails);
	assert_reported(diff_table_write, "+100% +80.0% to +120%");
	new.functions->estimate = (struct profile_estimate){ .unobserved = 0.9 };
	assert_int_equal(gate("page-faults")->obstacle, OBSTACLE_UNSEEN_CALLS);
}

#define TEST(name) cmocka_unit_test_teardown(name, forget)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(students_bounds_are_those_of_the_printed_tables),
		TEST(a_clear_change_is_found_in_spite_of_an_outlier_on_each_side),
		TEST(the_table_keeps_every_figure_and_tells_long_names_apart_at_any_width),
		TEST(runs_that_disagree_are_inconclusive_however_many_calls_agree),
		TEST(a_change_inside_the_noise_is_inconclusive_and_one_out_of_it_is_not),
		TEST(one_run_decides_by_instructions_but_not_by_time),
		TEST(a_count_that_was_always_zero_is_unchanged_or_infinitely_worse),
		TEST(ticks_are_never_compared_with_cycles),
		TEST(raw_times_are_judged_only_if_both_are_the_librarys),
		TEST(calls_that_miss_their_callee_do_not_look_better),
		TEST(calls_are_for_one_run_and_estimated_ones_are_marked),
		TEST(cheaper_calls_that_cost_more_together_are_pointed_out),
		TEST(more_calls_are_pointed_out_though_throttling_hides_their_number),
		TEST(more_time_in_unwound_calls_is_pointed_out),
		TEST(totals_fail_for_more_calls_of_the_same_cost),
		TEST(totals_count_a_recursion_once_and_go_by_the_spread_of_the_calls),
		TEST(a_key_has_a_total_of_its_own_which_is_zero_in_a_run_without_it),
		TEST(a_throttled_total_is_as_sure_as_the_estimate_of_its_calls),
		TEST(a_name_stays_text_in_a_terminal),
		TEST(unchanged_builds_get_a_verdict_about_once_in_twenty),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
