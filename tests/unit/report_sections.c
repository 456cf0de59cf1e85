/* What the table says beyond its rows: single calls, estimates, samples, and how the run went. */
#include <time.h>

#include "report/text/histogram.h"
#include "report/text/slowest.h"
#include "report/view/figure.h"
#include "trees.h"

#define NOON_UNIX_NS 1700049600000000000ULL

static int set_up(void **state)
{
	struct profile *profile = alloc_zeroed(1, sizeof(*profile));

	*profile = make_profile("context-switches");
	ADD_CALL(profile, &add_function(profile, "serve")->tally, 5000, 5000);
	*state = profile;
	return setenv("TZ", "UTC", 1);
}

static int tear_down(void **state)
{
	profile_free(*state);
	free(*state);
	return 0;
}

static struct profile_call *add_slow_call(struct profile *profile, uint64_t wall_ns,
					  uint64_t cpu_ns)
{
	struct profile_function *function = &profile->functions[0];
	struct profile_call *call = ARRAY_APPEND(function->slowest, function->slowest_count);

	*call = (struct profile_call){
		.tid = 7,
		.thread_name = alloc_string("io\033"),
		.caller = alloc_string("loop"),
		.started_unix_ns = NOON_UNIX_NS + 1234567,
		.counters = alloc_zeroed(profile->event_count, sizeof(uint64_t)),
		.has_split = true,
		.run_queue_ns = (wall_ns - cpu_ns) / 4,
		.blocked_ns = (wall_ns - cpu_ns) / 4 * 3,
	};
	call->counters[WALL] = wall_ns;
	call->counters[CPU] = cpu_ns;
	call->counters[OFF_CPU] = wall_ns - cpu_ns;
	call->counters[FIRST_REQUESTED] = 2;
	return call;
}

static void a_slow_call_shows_when_it_ran_and_where_its_time_went(void **state)
{
	add_slow_call(*state, 50000000, 10000000);
	add_slow_call(*state, 9000, 9000);
	ASSERT_SHOWS(*state,
		     "slowest calls of serve\non-CPU off-CPU ----------\n"
		     "2023-11-15 UTC wall running run-queue blocked ctx-sw thread caller\n"
		     "12:00:00.001234 50.0ms 10.0ms 10.0ms 30.0ms 2 7 io\\x1b loop\n"
		     "12:00:00.001234 9.00µs",
		     0);

	char *text = show(*state, (struct output_options){ .view.slowest = 1 });

	assert_lacks(text, "9.00µs");
	free(text);
}

static void a_wait_that_was_not_split_is_neither_queued_nor_blocked(void **state)
{
	add_slow_call(*state, 50000000, 10000000)->has_split = false;
	ASSERT_SHOWS(*state,
		     "wall running off-CPU ctx-sw thread caller\n12:00:00.001234 50.0ms 10.0ms "
		     "40.0ms 2 ",
		     0);
	add_slow_call(*state, 9000, 9000)->started_unix_ns += 86400000000000;
	ASSERT_SHOWS(*state, "\n11-15 12:00:00.001234 50.0ms 10.0ms 40.0ms - - ", 0);
}

static char *slowest_at(const struct profile *profile, size_t width)
{
	struct text_buffer text;

	slowest_write(&(struct printer){ text_buffer_open(&text), width, false }, profile,
		      &profile->functions[0], 0);
	assert_fits(text_buffer_close(&text), width);
	return text.text;
}

static void slow_calls_are_one_table_that_loses_nothing_at_any_width(void **state)
{
	struct profile profile = make_profile("cycles,instructions,cache-references,cache-misses,"
					      "branch-instructions,branch-misses,page-faults");

	(void)state;
	add_function(&profile, "serve");

	struct profile_call *call = add_slow_call(&profile, 50000000, 10000000);

	call->is_incomplete = true;
	call->tid = 4194303;
	free(call->caller);
	call->caller = alloc_printf("db::Log<%0300d>::flush(int) const", 1);
	for (size_t i = FIRST_REQUESTED; i < profile.event_count; i++)
		call->counters[i] = 7000 + i;
	for (size_t width = LEAST_WIDTH; width <= 220; width++) {
		char *text = slowest_at(&profile, width);

		assert_int_equal(count_matches(text, "12:00:00.001234"), 1);
		assert_holds(text, "UTC wall running run-queue blocked");
		assert_holds(text, "4194303");
		assert_holds(text, "flush");
		assert_int_equal(count_matches(text, "≥700"), 6);
		for (size_t i = FIRST_REQUESTED; i < profile.event_count; i++) {
			assert_holds(text, profile.events[i].name);
			assert_holds(text, figure_printf("%zu", 7000 + i).text);
		}
		if (width == 80)
			assert_holds(text, "; on-CPU: cycles≥7003, ");
		if (width == 220)
			assert_lacks(text, "=");
		free(text);
	}
	profile_free(&profile);
}

static void slow_calls_around_a_change_of_the_clocks_each_have_their_zone(void **state)
{
	/* 2023-10-29 00:30 UTC, and an hour later: both are half past two in Berlin. */
	add_slow_call(*state, 9000, 9000)->started_unix_ns = 1698539400 * 1000000000ULL;
	add_slow_call(*state, 9000, 9000)->started_unix_ns = 1698543000 * 1000000000ULL;
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();

	char *text = slowest_at(*state, 80);

	setenv("TZ", "UTC", 1);
	tzset();
	assert_holds(text, "\n10-29 02:30:00.000000 CEST ");
	assert_holds(text, "\n10-29 02:30:00.000000 CET ");
	free(text);
}

static void the_stacks_of_a_slow_call_keep_each_name_on_one_line(void **state)
{
	struct profile_call *call = add_slow_call(*state, 9000, 9000);
	struct profile_stack *stack = &call->why.stack;

	call->why.is_known = true;
	for (int i = 0; i < 9; i++)
		*ARRAY_APPEND(stack->names, stack->depth) =
			alloc_printf("Log<Kind%d, %0200d>::add(int) const", i, 1);
	for (size_t width = 80; width <= 200; width++) {
		char *text = slowest_at(*state, width);

		for (int i = 0; i < 9; i++)
			assert_holds(text, figure_printf("Log<Kind%d..>::add(int) const", i).text);
		free(text);
	}
}

static void a_histogram_keeps_zero_and_a_lone_outlier_apart(void **state)
{
	struct profile *profile = *state;

	for (int i = 0; i < 998; i++)
		ADD_CALL(profile, &profile->functions[0].tally, 5000, 0, 0, i % 2);
	ADD_CALL(profile, &profile->functions[0].tally, 50000000, 0, 0, 9);
	ASSERT_SHOWS(
		profile,
		"wall-ns of one call of serve\nfrom to calls share\n5.00µs 5.12µs 999 99.9% ███",
		.view.histogram = "");
	ASSERT_SHOWS(profile, " 0 0%\n49.3ms 50.0ms 1 0.1% ▏\n", .view.histogram = "");
	ASSERT_SHOWS(profile, "share\n0 0 500 50.0% █", .view.histogram = "cs");
	ASSERT_SHOWS(profile, "\n2 8 0 0%\n9 9 1 0.1% ▏\n", .view.histogram = "cs");
}

static void a_histogram_s_bars_add_up_to_its_calls_whatever_their_range(void **state)
{
	(void)state;
	for (unsigned bits = 1; bits <= 64; bits++) {
		struct stats stats = { 0 };
		struct text_buffer text;
		uint64_t calls = 0;
		char *rest;

		for (uint64_t i = 0; i < 500; i++)
			stats_add(&stats, (i * 0x9e3779b97f4a7c15ULL) >> (64 - bits) >> i % bits);
		histogram_write(&(struct printer){ text_buffer_open(&text), 60, false }, &stats,
				"cycles");
		assert_fits(text_buffer_close(&text), 60);
		assert_in_range(count_matches(text.text, "\n"), 2, 21);
		strtok_r(text.text, "\n", &rest);
		for (char *line, count[32]; (line = strtok_r(NULL, "\n", &rest));) {
			assert_int_equal(sscanf(line, "%*s %*s %31s", count), 1);
			calls += strtoull(count, NULL, 10);
		}
		assert_int_equal(calls, 500);
		free(text.text);
		stats_free(&stats);
	}
}

static void estimates_stand_apart_from_the_exact_counts(void **state)
{
	struct profile *profile = *state;

	profile->functions[0].estimate = (struct profile_estimate){ 0.75, 12345, 11000, 14000 };
	add_function(profile, "unseen")->estimate = (struct profile_estimate){ .unobserved = 0.5 };
	ASSERT_SHOWS(profile, " observed function\n≥1 5.000 (0) ", 0);
	ASSERT_SHOWS(profile, " 25.0% serve\n", 0);
	ASSERT_SHOWS(profile,
		     "observed counted estimated calls range function\n"
		     "25.0% 1 ≈12.3k 11.0k to 14.0k serve\n\n",
		     0);
	ASSERT_SHOWS(profile, "No call of unseen was seen, but the probes were throttled", 0);
	add_slow_call(profile, 5000, 5000);
	ASSERT_SHOWS(profile, "Slower calls may be missing: it was observed for 25.0%", 0);
	ASSERT_SHOWS(profile, ",false,0.25,12345,11000,14000,,\r\n", .format = "csv");
	ASSERT_SHOWS(profile, ",false,0.5,,,,,\r\n", .format = "csv");
}

static void an_unknown_estimate_is_no_zero(void **state)
{
	struct profile *profile = *state;

	profile->functions[0].estimate = (struct profile_estimate){ .unobserved = 0.75 };
	ASSERT_SHOWS(profile, "25.0% 1 unknown - serve\n", 0);
	profile->functions[0].estimate.calls_low = 3;
	ASSERT_SHOWS(profile, "25.0% 1 unknown at least 3 serve\n", 0);
	ASSERT_SHOWS(profile, ",false,0.25,,3,,,\r\n", .format = "csv");
}

static void add_late_function(struct profile *profile, const char *name, uint64_t from_ns)
{
	struct profile_function *function = add_function(profile, name);

	function->counted_from_ns = from_ns;
	function->tally.calls = function->tally.open = 1;
}

static void functions_that_were_added_later_say_from_when_they_count(void **state)
{
	struct profile *profile = *state;

	add_late_function(profile, "second", 300000000);
	add_function(profile, "never called")->counted_from_ns = 300000000;
	ASSERT_SHOWS(profile, "second was added later, and counted from 300ms on.", 0);
	add_late_function(profile, "third", 700000000);
	ASSERT_SHOWS(profile,
		     "second and 1 more were added later, and counted from between 300ms and 700ms",
		     0);
	profile->resets = 1;
	profile->counted_from_ns = 500000000;
	ASSERT_SHOWS(profile, "1 reset.\nthird was added later, and counted from 700ms on.", 0);
}

static void the_report_ends_with_the_slowdown(void **state)
{
	struct profile *profile = *state;

	notes_add(&profile->warnings, "late");
	profile->overhead = (struct profile_overhead){ true, 38000000, 0.019, 0, 0.02 };

	char *text = show(profile, (struct output_options){ 0 });

	assert_string_equal(
		strstr(text, "late"),
		"late\nEstimated slowdown: 1.9% (38.0ms in probes), with a budget of 2%.\n");
	free(text);
	profile->overhead = (struct profile_overhead){ .probes_ns = 2000000000 };
	ASSERT_SHOWS(profile, "slowdown: too large to tell (2.00s in probes); --max-overhead", 0);
	profile->overhead.slowdown_at_least = 1.2;
	ASSERT_SHOWS(profile, "slowdown: at least 120% (2.00s in probes); --max-overhead", 0);
}

static void the_report_says_what_was_counted_and_when(void **state)
{
	struct profile *profile = *state;

	for (int pid = 1; pid <= 6; pid++)
		*ARRAY_APPEND(profile->pids, profile->pid_count) = pid;
	profile->resets = 2;
	profile->counted_from_ns = 500000000;
	profile->stopped_ns = 250000000;
	profile->run_count = 3;
	ASSERT_SHOWS(profile, "./prog (pids 1, 2, 3, 4 and 2 more): 2.00s\n", 0);
	ASSERT_SHOWS(profile,
		     "The figures are the sum of 3 runs.\nCounted from 500ms on, after 2 resets.\n"
		     "Counting was stopped for 250ms, and on for 1.25s.\n",
		     0);
	profile->cgroup = alloc_string("/system.slice/redis.service");
	ASSERT_SHOWS(profile, "cgroup /system.slice/redis.service: 2.00s\n", 0);
}

static void measured_functions_get_their_share_of_the_samples(void **state)
{
	struct profile *profile = *state;
	struct tree_builder builder;

	start_samples(&builder, profile);
	add_stack(&builder, 1, "prog+0x40", 1, 0);
	add_stack(&builder, 1, "prog+0x40;tiny", 2, 0);
	add_stack(&builder, 1, "libzip.so.5+0x40", 7, 0);
	tree_builder_close(&builder);
	free(profile->functions[0].module);
	profile->functions[0].module = alloc_string(PROGRAM);
	profile->functions[0].vaddr = 0x40;
	profile->counted_from_ns = 300000000;
	*ARRAY_APPEND(profile->skipped, profile->skipped_count) =
		(struct profile_skipped){ alloc_string("tiny"), alloc_string(PROGRAM),
					  alloc_string("too brief") };
	ASSERT_SHOWS(profile, " self% total% function\n", 0);
	ASSERT_SHOWS(profile, " 10.0% 30.0% serve\n", 0);
	ASSERT_SHOWS(profile, "\n--hot left out tiny in prog: too brief.\n", 0);
	ASSERT_SHOWS(profile, "Calls are counted from 300ms on", 0);
	ASSERT_SHOWS(profile, ",1,,,,1,3\r\n", .format = "csv");
	ASSERT_SHOWS(profile, "70.0% 70.0% 7 libzip.so.5+0x40", .view.data = "sampled");
}

static void without_a_call_the_samples_are_shown_and_each_reason_once(void **state)
{
	struct profile profile = make_profile("");
	struct tree_builder builder;

	(void)state;
	add_function(&profile, "f1");
	start_samples(&builder, &profile);
	add_stack(&builder, 1, "f1", 5, 0);
	tree_builder_close(&builder);
	ASSERT_SHOWS(&profile, "f1 was not called", 0);
	for (int i = 0; i < 80; i++)
		*ARRAY_APPEND(profile.skipped, profile.skipped_count) = (struct profile_skipped){
			alloc_printf("f%d", i), alloc_string(PROGRAM),
			alloc_string(i == 1 ? "already running" : "too often")
		};

	char *text = show(&profile, (struct output_options){ 0 });

	assert_holds(text, "100% 100% 5 f1 prog\n");
	assert_holds(text, "left out f1 in prog: already running.\n--hot left out f0, f2, f3,");
	assert_int_equal(count_matches(text, "too often"), 1);
	assert_lacks(text, "called");
	assert_fits(text, USUAL_WIDTH);
	free(text);
	profile_free(&profile);
}

static void a_tree_marks_the_region_of_a_measured_function(void **state)
{
	struct profile *profile = *state;
	struct profile_function *region = add_function(profile, "serve");
	struct tree_builder builder;
	uint32_t path = NO_PARENT;

	region->is_region = true;
	start_calls(&builder, profile);
	for (size_t i = 0; i < 2; i++) {
		profile->functions[i].vaddr = i + 1;
		path = tree_add_path(&builder, path,
				     tree_add_frame(&builder, "serve", region->module, i + 1),
				     tree_add_task(&builder, 1, 1, "prog", "prog"));
		tree_add_values(&builder, path, (uint64_t[]){ 1, 100 });
	}
	tree_builder_close(&builder);
	ASSERT_SHOWS(profile, "└ serve (region)", .view.view = "top-down");
	ASSERT_SHOWS(profile, "serve;serve (region) 100\n", .format = "folded",
		     .view.focus = SPECS("serve (region)"));
}

static void a_run_that_never_counted_says_so(void **state)
{
	struct profile profile = make_profile("");

	(void)state;
	add_function(&profile, "serve");
	profile.stopped_ns = profile.elapsed_ns;
	ASSERT_SHOWS(&profile, "counting was never switched on", 0);
	profile.stopped_ns--;
	ASSERT_SHOWS(&profile, "serve was not called", 0);
	profile_free(&profile);
}

static void a_region_is_told_from_the_function_of_its_name(void **state)
{
	struct profile *profile = *state;
	struct profile_function *region = add_function(profile, "serve");

	region->is_region = true;
	ADD_CALL(profile, &region->tally, 1000);
	ASSERT_SHOWS(profile, " serve\n1.00µs serve (region)\n", .view.columns = "wall");
}

static void a_profile_without_times_leads_with_its_own_clock(void **state)
{
	struct profile profile = make_profile("wall-tsc");

	(void)state;
	for (size_t i = 0; i + 1 < profile.event_count; i++)
		profile.events[i].reason = alloc_string("the library reads one counter");
	ADD_CALL(&profile, &add_function(&profile, ":small")->tally, 0, 0, 0, 20);
	ADD_CALL(&profile, &add_function(&profile, ":big")->tally, 0, 0, 0, 50);
	ASSERT_SHOWS(&profile,
		     "wall-tsc↓ calls wall-tsc/call (sd) min p50 p90 p99 max function\n"
		     "50 1 50 (0) 50 50 50 50 50 :big\n",
		     0);
	ASSERT_SHOWS(&profile, "wall-tsc of one call of :big\n", .view.histogram = "");
	profile_free(&profile);
}

static void the_event_orders_the_table(void **state)
{
	struct profile *profile = *state;
	struct profile_function *often = add_function(profile, "often");

	ADD_CALL(profile, &often->tally, 1000, 0, 0, 1);
	ADD_CALL(profile, &often->tally, 1000);
	ASSERT_SHOWS(profile, "function\n1 5.000 ", 0);
	ASSERT_SHOWS(profile, "function\n2 1.000 ", .view.event = "calls");
	ASSERT_SHOWS(profile, "function\n2 1.000 ", .view.event = "context-switches");
}

#define VIEW_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		VIEW_TEST(a_slow_call_shows_when_it_ran_and_where_its_time_went),
		VIEW_TEST(a_wait_that_was_not_split_is_neither_queued_nor_blocked),
		VIEW_TEST(slow_calls_are_one_table_that_loses_nothing_at_any_width),
		VIEW_TEST(slow_calls_around_a_change_of_the_clocks_each_have_their_zone),
		VIEW_TEST(the_stacks_of_a_slow_call_keep_each_name_on_one_line),
		VIEW_TEST(a_histogram_keeps_zero_and_a_lone_outlier_apart),
		VIEW_TEST(a_histogram_s_bars_add_up_to_its_calls_whatever_their_range),
		VIEW_TEST(estimates_stand_apart_from_the_exact_counts),
		VIEW_TEST(an_unknown_estimate_is_no_zero),
		VIEW_TEST(functions_that_were_added_later_say_from_when_they_count),
		VIEW_TEST(the_report_ends_with_the_slowdown),
		VIEW_TEST(the_report_says_what_was_counted_and_when),
		VIEW_TEST(measured_functions_get_their_share_of_the_samples),
		VIEW_TEST(without_a_call_the_samples_are_shown_and_each_reason_once),
		VIEW_TEST(a_tree_marks_the_region_of_a_measured_function),
		VIEW_TEST(a_run_that_never_counted_says_so),
		VIEW_TEST(a_region_is_told_from_the_function_of_its_name),
		VIEW_TEST(a_profile_without_times_leads_with_its_own_clock),
		VIEW_TEST(the_event_orders_the_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
