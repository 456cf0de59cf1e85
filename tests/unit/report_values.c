/* Keys, conditions and the inside of slow calls, in the table, CSV, JSON and comparisons. */
#include "keyed.h"
#include "profile/interval.h"
#include "profile/read.h"
#include "profile/runs.h"
#include "report/diff/diff.h"
#include "report/view/view.h"

static char *table_of(const struct profile *profile, struct view_options options)
{
	const struct format *format = format_table();
	struct text_buffer table;

	options.width = USUAL_WIDTH;
	format->write(text_buffer_open(&table), profile, &options);
	text_buffer_close(&table);
	for (const char *line = table.text; *line; line = strchr(line, '\n') + 1) {
		char *whole = strndup(line, strcspn(line, "\n"));

		assert_in_range(text_width(whole), 0, USUAL_WIDTH);
		free(whole);
	}
	return table.text;
}

static void assert_in_order(const char *text, const char *const *parts)
{
	for (const char *at = text; at && *parts; parts++) {
		at = strstr(at, *parts);
		if (!at)
			fail_msg("no \"%s\" in its place in:\n%s", *parts, text);
	}
}

static int reread(const char *json, struct profile *profile)
{
	FILE *in = fmemopen((void *)json, strlen(json), "r");
	int error = profile_read_stream(in, "saved", profile);

	fclose(in);
	return error;
}

static void many_keys_give_the_costliest_and_a_rest_that_adds_up(void **state)
{
	struct profile profile = keyed_profile("arg0");
	uint64_t calls = 0;

	(void)state;
	for (uint64_t i = 1; i <= 50; i++)
		add_keyed(&profile, figure_printf("%zu", i).text, i, 1000);
	add_keyed(&profile, KEY_OTHER, 700, 1000);

	char *table = table_of(&profile, (struct view_options){ 0 });
	const char *line = strstr(table, "foo by arg0\n");

	assert_in_order(table, STRINGS("    50\n", "    31\n", "(30 more keys)\n", "[other]\n"));
	assert_lacks(table, "    30\n");
	assert_holds(table, "[other] holds 700 calls");
	while ((line = strchr(line, '\n') + 1)[0] != '\n')
		calls += strtoul(line, NULL, 10);
	assert_int_equal(calls, 50 * 51 / 2 + 700);
	free(table);
	profile_free(&profile);
}

static void sizes_come_in_their_order_unless_an_event_is_asked_for(void **state)
{
	struct profile profile = keyed_profile("log2(arg0)");

	(void)state;
	add_keyed(&profile, "65536", 3, 100);
	add_keyed(&profile, KEY_UNREADABLE, 9, 100);
	add_keyed(&profile, "8", 2, 100);
	add_keyed(&profile, "128", 5, 100);

	char *plain = table_of(&profile, (struct view_options){ .histogram = "wall-ns" });
	char *by_calls = table_of(&profile, (struct view_options){ .event = "calls" });

	assert_in_order(plain, STRINGS("  8\n", "  128\n", "  65536\n", "  [unreadable]\n",
				       "with the key 128\n"));
	assert_in_order(by_calls, STRINGS("  [unreadable]\n", "  128\n", "  65536\n", "  8\n"));
	free(plain);
	free(by_calls);
	profile_free(&profile);
}

static void threads_are_set_apart_from_the_keys_of_the_same_calls(void **state)
{
	struct profile profile = keyed_profile("arg0");

	(void)state;
	add_keyed(&profile, "get", 1, 100);
	ADD_CALL(&profile, add_thread(&profile, profile.functions, 7), 100);

	char *both = table_of(&profile, (struct view_options){ .per_thread = true });
	char *keys = table_of(&profile, (struct view_options){ 0 });

	assert_in_order(both,
			STRINGS("  get\n", " and by thread:\n", "  tid 7 ", "the same calls"));
	assert_lacks(keys, "by thread");
	assert_lacks(keys, "the same calls");
	free(both);
	free(keys);
	profile_free(&profile);
}

static void a_key_stays_text_and_a_long_one_is_given_in_full(void **state)
{
	struct profile profile = keyed_profile("str(arg0)");
	char *query = alloc_printf("SELECT %0200d FROM the_end", 7);

	(void)state;
	add_keyed(&profile, query, 6, 100);
	add_keyed(&profile, "\033[2J\xff\n", 5, 100);
	add_keyed(&profile, "=1+1,\"", 4, 100);
	add_keyed(&profile, "-22", 3, 100);
	add_keyed(&profile, "", 2, 100);
	add_keyed(&profile, "a ", 1, 100);

	char *table = table_of(&profile, (struct view_options){ 0 }),
	     *csv = render("csv", &profile);

	assert_in_order(table, STRINGS("0.. #1\n", "  \\x1b[2J\\xff\\n\n", "  \"\"\n", "  \"a \"\n",
				       "#1 SELECT 0", "7 FROM the_end\n"));
	assert_in_order(csv, STRINGS(",key,keyed_by,filtered,span\r\n", ",,str(arg0),,false\r\n",
				     ",\\x1b[2J\\xff\\n,", ",\"'=1+1,\"\"\",", ",-22,",
				     ",\"\"\"\"\"\",str(arg0)"));
	free(table);
	free(csv);
	free(query);
	profile_free(&profile);
}

static void a_function_whose_calls_were_all_filtered_out_is_not_called_uncalled(void **state)
{
	struct profile profile = make_profile("");
	struct profile_function *function =
		add_function(&profile, "usdt:postgresql:query__start,usdt:postgresql:query__done");

	(void)state;
	notes_add(&function->conditions, "arg0 > 1");
	notes_add(&function->conditions, "arg1 == 2");
	function->filtered = 31;
	function->is_span = true;

	char *table = table_of(&profile, (struct view_options){ 0 });

	assert_holds(table, " query__start,query__done (span)\n");
	assert_holds(table, "where arg0 > 1 and arg1 == 2: 31 calls were filtered\nout.");
	assert_lacks(table, "not called");
	free(table);
	profile_free(&profile);
}

static void an_interval_has_only_what_each_key_gained(void **state)
{
	struct profile earlier = keyed_profile("arg0"), later = keyed_profile("arg0"), interval;

	(void)state;
	add_keyed(&earlier, "idle", 4, 100);
	add_keyed(&earlier, "busy", 4, 100);
	add_keyed(&later, "new", 2, 100);
	add_keyed(&later, "busy", 11, 100);
	add_keyed(&later, "idle", 4, 100);
	profile_interval(&earlier, &later, &interval);

	char *table = table_of(&interval, (struct view_options){ .columns = "wall,calls" });

	assert_in_order(table, STRINGS("900ns       9 ", "700ns       7 ", "busy\n",
				       "200ns       2 ", "new\n"));
	assert_lacks(table, "idle");
	free(table);
	profile_free(&earlier);
	profile_free(&later);
	profile_free(&interval);
}

static void a_slow_call_names_its_cause_before_its_stacks(void **state)
{
	struct profile profile = keyed_profile("arg1");
	struct profile_call *call = add_explained(&profile, 100000000);

	(void)state;
	add_wait(call, 50000000, "lock", 3, "futex take_a foo serve main");
	add_wait(call, 30000000, "lock", 1, "futex take_b foo serve main");
	add_wait(call, 5000000, "run queue", 9, "");
	add_running(call, 15000000, "walk walk walk foo serve main");
	*ARRAY_APPEND(call->why.callees, call->why.callee_count) =
		(struct profile_callee){ alloc_string("walk"), 2, 15000000 };

	char *table = table_of(&profile, (struct view_options){ 0 });

	assert_holds(table, "\narg1 = 7\nstr(arg0) = SELECT\\n1\nwhy: 80.0% lock; 15.0% running\n"
			    "50.0% 50.0ms lock ×3 futex ← take_a ← foo\n"
			    "30.0% 30.0ms lock futex ← take_b ← foo\n"
			    "15.0% 15.0ms running walk ×3 ← foo\n"
			    "5.0% 5.00ms run queue ×9 (no stack)\n"
			    "callees: walk 15.0ms in 2 calls\nstack: foo ← serve ← main\n");
	free(table);
	profile_free(&profile);
}

static void time_that_is_spread_over_stacks_is_put_down_to_their_common_caller(void **state)
{
	struct profile profile = keyed_profile("arg1");
	struct profile_call *call = add_explained(&profile, 100000);

	(void)state;
	add_running(call, 20000, "decoy foo serve main");
	for (int i = 0; i < 40; i++)
		add_running(call, 2000,
			    figure_printf("leaf%d sort plan exec run foo serve main", i).text);

	char *table = table_of(&profile, (struct view_options){ 0 });

	assert_holds(table, "why: 100% running, mostly under sort ← plan ← exec ← run ← foo\n");
	assert_holds(table, " leaf0 ← sort ← plan ← exec ← run ← foo\n");
	assert_holds(table, " leaf1 ← sort ← (as above)\n");
	assert_holds(table, "68.0% 68.0µs the rest (34 more stacks)\n");
	free(table);
	profile_free(&profile);
}

static void ten_slow_calls_are_shown_and_three_in_full_unless_more_are_asked_for(void **state)
{
	struct profile profile = keyed_profile("arg1");

	(void)state;
	profile.slower_than_ns = 50000000;
	add_keyed(&profile, "1", 1, 3000000);

	char *none = table_of(&profile, (struct view_options){ 0 });

	for (int i = 0; i < 14; i++)
		add_wait(add_explained(&profile, 60000000), 60000000, "disk", 1,
			 "fsync foo serve main");

	char *usual = table_of(&profile, (struct view_options){ 0 });
	char *asked = table_of(&profile, (struct view_options){ .slowest = 12 });

	assert_holds(none, "No call that returned took 50.0ms or more; the slowest took 3.00ms.");
	assert_lacks(usual, "No call");
	assert_int_equal(count_matches(usual, "stack: "), 3);
	assert_int_equal(count_matches(usual, "why: 100% disk, in fsync ← foo\n"), 7);
	assert_holds(usual, "4 more calls took 50.0ms or more;");
	add_keyed(&profile, "2", 30, 70000000);
	free(usual);
	usual = table_of(&profile, (struct view_options){ 0 });
	assert_holds(usual, "At least 44 calls took 50.0ms or more, and 14 were kept;");
	assert_int_equal(count_matches(asked, "stack: "), 12);
	free(none);
	free(usual);
	free(asked);
	profile_free(&profile);
}

static void what_was_asked_for_is_saved_even_if_it_is_empty(void **state)
{
	struct profile profile = keyed_profile("arg1"), again;

	(void)state;
	notes_add(&profile.functions->conditions, "arg0 > 1");
	add_explained(&profile, 5);

	char *json = render("json", &profile);

	assert_holds(json, "\"filtered\":0,");
	assert_holds(json, "\"waits\":[],\"running\":[],\"callees\":[]");
	assert_int_equal(reread(json, &again), 0);
	assert_true(again.functions->slowest->why.is_known);
	free(json);
	profile_free(&profile);
	profile_free(&again);
	profile = keyed_profile("arg1");
	json = render("json", &profile);
	assert_holds(json, "\"keys\":[]");
	free(json);
	profile_free(&profile);
}

static void a_value_is_read_only_as_a_string_or_an_integer(void **state)
{
	static const char *const cases[][2] = {
		{ "18446744073709551615", "18446744073709551615" },
		{ "-9223372036854775808", "-9223372036854775808" },
		{ "1e3", "1000" },
		{ "\"12\"", "\"12\"" },
		{ "1.5" },
		{ "NaN" },
		{ "1e30" },
		{ "true" },
		{ "null" },
		{ "[1]" },
		{ "{}" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *json =
			alloc_printf("{\"format\":\"pmbpf\",\"version\":1,\"events\":{\"wall-ns\":{"
				     "\"measured\":true}},"
				     "\"functions\":[{\"name\":\"f\",\"calls\":1,\"returned\":1,"
				     "\"slowest\":[{\"wall-ns\":1,\"values\":{\"x\":%s}}]}]}",
				     cases[i][0]);
		struct messages messages;
		struct profile profile;

		messages_start(&messages);

		int error = reread(json, &profile);

		assert_holds(messages_stop(&messages),
			     cases[i][1] ? "" : "\"values\" of function 1");
		free(json);
		if (error)
			continue;
		json = render("json", &profile);
		assert_holds(json, figure_printf("{\"x\":%s}", cases[i][1]).text);
		free(json);
		profile_free(&profile);
	}
}

/* Five runs, in which `get` hides `set`, and `rare` is in only one. */
static struct profile build(const char *keyed_by, const char *condition, uint64_t set_ns,
			    const char *own_key)
{
	struct profile whole = { 0 };

	for (uint64_t i = 0; i < 5; i++) {
		struct profile run = keyed_profile(keyed_by);

		notes_add(&run.functions->conditions, "%s", condition);
		add_keyed(&run, "get", 500, 10000 + i);
		add_keyed(&run, "set", 2, set_ns + i);
		add_keyed(&run, own_key, 1, 10000);
		add_keyed(&run, KEY_OTHER, 1, set_ns);
		if (i == 2)
			add_keyed(&run, "rare", 10, 10000);
		profile_add_run(&whole, &run);
	}

	char *json = render("json", &whole);

	profile_free(&whole);
	assert_int_equal(reread(json, &whole), 0);
	free(json);
	return whole;
}

/* All three formats, under a gate of 5%. Frees the profiles. */
static char *diff_of(struct profile old, struct profile new, enum gate_result gate)
{
	const struct comparison_request request = {
		{ &old, &new }, { "old", "new" }, .has_gate = true, .fail_above = 0.05
	};
	struct comparison comparison;
	struct text_buffer all;

	assert_int_equal(comparison_make(&request, &comparison), 0);
	assert_int_equal(comparison.gate, gate);
	diff_table_write(text_buffer_open(&all), &comparison, USUAL_WIDTH);
	diff_markdown_write(all.stream, &comparison, USUAL_WIDTH);
	diff_json_write(all.stream, &comparison, USUAL_WIDTH);
	comparison_free(&comparison);
	profile_free(&old);
	profile_free(&new);
	return text_buffer_close(&all);
}

static void a_key_that_its_function_hides_fails_the_gate(void **state)
{
	char *diff = diff_of(build("cmd", "a > 1", 10000, "went"),
			     build("cmd", "a > 1", 20000, "came"), GATE_FAILED);

	(void)state;
	assert_in_order(diff, STRINGS("inconclusive", "foo\n", "worse: FAIL", "  set\n", "  get\n",
				      "added", "  came\n", "removed", "  went\n"));
	assert_holds(diff, "10.0µs 10.0µs 2 rare\n");
	assert_holds(diff, "The gate failed: 1 key is more than 5% worse");
	assert_holds(diff, "| `foo`, key `set` | **worse: FAIL**");
	assert_holds(diff, "\"keyed_by\":\"cmd\",\"keys\":[{\"key\":\"set\",\"verdict\":\"worse\","
			   "\"fails\":true");
	free(diff);
}

static void other_keys_or_conditions_are_not_compared_without_a_word(void **state)
{
	char *keys = diff_of(build("cmd", "a > 1", 10000, "x"), build("user", "a > 1", 20000, "x"),
			     GATE_PASSED);
	char *conditions = diff_of(build("cmd", "a > 1", 10000, "x"),
				   build("cmd", "a > 2", 20000, "x"), GATE_UNDECIDED);

	(void)state;
	assert_holds(keys, "the keys of foo are not compared");
	assert_lacks(keys, "set");
	assert_holds(conditions, "measure both with the same --where");
	free(keys);
	free(conditions);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(many_keys_give_the_costliest_and_a_rest_that_adds_up),
		cmocka_unit_test(sizes_come_in_their_order_unless_an_event_is_asked_for),
		cmocka_unit_test(threads_are_set_apart_from_the_keys_of_the_same_calls),
		cmocka_unit_test(a_key_stays_text_and_a_long_one_is_given_in_full),
		cmocka_unit_test(
			a_function_whose_calls_were_all_filtered_out_is_not_called_uncalled),
		cmocka_unit_test(an_interval_has_only_what_each_key_gained),
		cmocka_unit_test(a_slow_call_names_its_cause_before_its_stacks),
		cmocka_unit_test(
			time_that_is_spread_over_stacks_is_put_down_to_their_common_caller),
		cmocka_unit_test(
			ten_slow_calls_are_shown_and_three_in_full_unless_more_are_asked_for),
		cmocka_unit_test(what_was_asked_for_is_saved_even_if_it_is_empty),
		cmocka_unit_test(a_value_is_read_only_as_a_string_or_an_integer),
		cmocka_unit_test(a_key_that_its_function_hides_fails_the_gate),
		cmocka_unit_test(other_keys_or_conditions_are_not_compared_without_a_word),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
