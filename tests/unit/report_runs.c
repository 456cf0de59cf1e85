#include "profile/read.h"
#include "profile/runs.h"
#include "profiles.h"

static struct profile run_of(uint64_t wall_ns)
{
	struct profile run = make_profile("cycles");
	struct profile_function *function = add_function(&run, "foo");

	ADD_CALL(&run, &function->tally, wall_ns);
	ADD_CALL(&run, add_thread(&run, function, (int)wall_ns), wall_ns);
	add_slow_call(&run, wall_ns);
	plant_tree(&run.sampling.tree, "prog", 1, wall_ns);
	*ARRAY_APPEND(run.modules, run.module_count) =
		(struct profile_module){ alloc_string("/opt/prog"), alloc_string("ab12") };
	notes_add(&run.warnings, "every run says this");
	return run;
}

static void runs_add_up_and_keep_their_own_figures(void **state)
{
	static const uint64_t wall_ns[] = { 30, 10, 70, 20, 60, 40, 50 };
	struct profile whole = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(wall_ns); i++) {
		struct profile run = run_of(wall_ns[i]);

		run.has_exit_status = true;
		run.exit_status = i == 2 ? 3 : 0;
		profile_add_run(&whole, &run);
	}

	const struct profile_function *foo = &whole.functions[0];

	assert_int_equal(whole.run_count, 7);
	assert_int_equal(whole.exit_status, 3);
	assert_int_equal(whole.function_count + whole.module_count + whole.warnings.count, 3);
	assert_int_equal(foo->tally.counters[WALL].total, 280);
	assert_int_equal(foo->tally.counters[WALL].histogram.count, 7);
	assert_int_equal(foo->thread_count, 7);
	for (size_t i = 0; i < ARRAY_SIZE(wall_ns); i++)
		assert_int_equal(foo->runs[i].counters[WALL].sum, wall_ns[i]);
	assert_int_equal(foo->slowest_count, 7);
	for (size_t i = 0; i < foo->slowest_count; i++)
		assert_int_equal(foo->slowest[i].counters[WALL], 70 - 10 * i);
	assert_int_equal(whole.sampling.tree.path_count, 3);
	assert_int_equal(tree_total(&whole.sampling.tree, 0), 287);
	profile_free(&whole);
}

static void a_run_may_bring_other_functions_lose_an_event_or_be_estimated(void **state)
{
	struct profile whole = { 0 }, first = run_of(10), second = make_profile("-cycles");

	(void)state;
	add_function(&second, "foo")->vaddr = 0x2000;
	add_function(&second, "foo")->estimate = (struct profile_estimate){ 0.5, 8, 4, 0 };
	profile_add_run(&whole, &first);
	profile_add_run(&whole, &second);
	assert_int_equal(whole.function_count, 2);
	assert_int_equal(whole.functions[0].run_count, 2);
	assert_int_equal(whole.functions[1].runs[0].index, 1);
	assert_int_equal(profile_find_measured(&whole, "cycles"), -1);

	const struct profile_estimate *estimate = &whole.functions[0].estimate;

	assert_true(estimate->unobserved == 0.25 && estimate->calls == 9);
	assert_true(estimate->calls_low == 5 && estimate->calls_high == 0);
	profile_free(&whole);
}

/* Frees the dumps. */
static int read_joined(struct profile *dumps, size_t count, struct profile *joined,
		       struct messages *messages)
{
	FILE *file = tmpfile();

	for (size_t i = 0; i < count; i++) {
		char *line = render("json", &dumps[i]);

		fputs(line, file);
		free(line);
		profile_free(&dumps[i]);
	}
	rewind(file);
	messages_start(messages);

	int error = profile_read_runs_stream(file, "joined", joined);

	messages_stop(messages);
	fclose(file);
	return error;
}

static void each_final_dump_of_a_file_is_a_run(void **state)
{
	struct profile dumps[] = { run_of(1), run_of(10), run_of(20), run_of(2) }, joined;
	struct messages messages;

	(void)state;
	dumps[0].final = dumps[3].final = false;
	assert_int_equal(read_joined(dumps, ARRAY_SIZE(dumps), &joined, &messages), 0);
	assert_holds(messages.text, "cut off in its last run");
	assert_int_equal(joined.run_count, 2);
	for (uint32_t i = 0; i < 2; i++) {
		assert_int_equal(joined.functions[i].runs[0].index, i);
		assert_int_equal(joined.functions[i].runs[0].counters[WALL].sum, 10 * (i + 1));
	}
	profile_free(&joined);
}

static void runs_of_different_builds_or_events_are_not_joined(void **state)
{
	struct profile builds[] = { run_of(1), run_of(1) }, joined;
	struct profile events[] = { make_profile("cycles"), make_profile("tsc") };
	struct messages messages;

	(void)state;
	builds[1].modules[0].build_id[0] = 'f';
	assert_true(read_joined(builds, 2, &joined, &messages) < 0);
	assert_holds(messages.text, "different builds");
	assert_true(read_joined(events, 2, &joined, &messages) < 0);
	assert_holds(messages.text, "different options");
}

static void the_time_by_which_a_function_was_added_late_adds_up(void **state)
{
	struct profile whole = { 0 }, first = make_profile(""), second = make_profile("");

	(void)state;
	first.counted_from_ns = 100;
	second.counted_from_ns = 1000;
	add_function(&first, "never_late")->counted_from_ns = 100;
	add_function(&first, "late_once");
	add_function(&first, "late_twice")->counted_from_ns = 101;
	add_function(&second, "never_late")->counted_from_ns = 500;
	add_function(&second, "late_once")->counted_from_ns = 1020;
	add_function(&second, "late_twice")->counted_from_ns = 1002;
	add_function(&second, "in_one_run")->counted_from_ns = 1040;
	profile_add_run(&whole, &first);
	profile_add_run(&whole, &second);
	assert_int_equal(whole.counted_from_ns, 1100);
	assert_int_equal(whole.functions[0].counted_from_ns, 0);
	assert_int_equal(whole.functions[1].counted_from_ns, 1120);
	assert_int_equal(whole.functions[2].counted_from_ns, 1103);
	assert_int_equal(whole.functions[3].counted_from_ns, 1140);
	profile_free(&whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(runs_add_up_and_keep_their_own_figures),
		cmocka_unit_test(a_run_may_bring_other_functions_lose_an_event_or_be_estimated),
		cmocka_unit_test(each_final_dump_of_a_file_is_a_run),
		cmocka_unit_test(runs_of_different_builds_or_events_are_not_joined),
		cmocka_unit_test(the_time_by_which_a_function_was_added_late_adds_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
