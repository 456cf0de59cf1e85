/* Which columns the table has at a width, and with --columns. */
#include "trees.h"

#define COUNTERS "cycles,instructions,context-switches"
#define NO_COUNTERS "-cycles,-instructions,context-switches,tsc"
#define EVERY_EVENT                                                                                \
	"cycles,instructions,cache-references,cache-misses,branch-instructions,branch-misses,"     \
	"bus-cycles,page-faults,major-faults,context-switches,cpu-migrations,tsc,cycles:k"
#define TREE_NAME "storage::engine::compaction::LeveledScheduler<Options>::pick_next_candidate()"
#define LONG_NAME "std::vector<int, std::allocator<int> >::push_back(int const&)"

/* `nap` takes the most time, and `parse` the most of the CPU. */
static struct profile server_profile(const char *events)
{
	struct profile profile = make_profile(events);
	struct profile_function *function = add_function(&profile, "parse");

	function->file = alloc_string("/src/server.c");
	for (int i = 0; i < 1000; i++)
		ADD_CALL(&profile, &function->tally, 4000, 4000, 0, 12000, 24000, 0, 8000);
	function->tally.counters[WALL].self = 1000000;
	ADD_CALL(&profile, &add_function(&profile, "nap")->tally, 500000000, 2000, 499998000, 6000,
		 3000, 1, 4000);
	ADD_CALL(&profile, &add_function(&profile, "tiny")->tally, 100, 100, 0, 300, 600, 0, 200);
	return profile;
}

static char *table_at(const struct profile *profile, size_t width, struct view_request view)
{
	struct presentation shown;
	struct text_buffer table;

	assert_int_equal(presentation_open(&(struct output_options){ .view = view }, format_table(),
					   profile, &shown),
			 0);
	shown.options.width = width;
	format_table()->write(text_buffer_open(&table), &shown.profile, &shown.options);
	presentation_close(&shown);
	assert_fits(text_buffer_close(&table), width);
	return table.text;
}

static void assert_table(const struct profile *profile, size_t width, struct view_request view,
			 const char *part)
{
	char *table = table_at(profile, width, view);

	assert_holds(table, part);
	assert_int_equal(count_matches(table, " function\n"), 1);
	free(table);
}

#define ASSERT_TABLE(profile, width, part, ...)                                                    \
	assert_table(profile, width, (struct view_request){ __VA_ARGS__ }, part)

static void with_counters_columns_join_as_the_width_allows(void **state)
{
	struct profile profile = server_profile(COUNTERS);

	(void)state;
	ASSERT_TABLE(&profile, 80,
		     "\ncycles calls cyc/call µs/call (sd) p99 max wall↓ function\n"
		     "6000 1 6000 500000 (0) 500ms 500ms 500ms nap\n"
		     "12.0M 1000 12000 4.000 (0) 4.00µs 4.00µs 4.00ms parse [server.c]\n"
		     "300 1 300! 0.100 (0) 100ns 100ns 100ns tiny\n",
		     0);
	ASSERT_TABLE(&profile, 100, " p99 max wall↓ excl ctx-sw instr IPC function\n", 0);
	ASSERT_TABLE(&profile, 120, " p99 max wall↓ excl off-CPU ctx-sw instr IPC function\n", 0);
	ASSERT_TABLE(
		&profile, 200,
		"\ncycles calls cyc/call µs/call (sd) min p50 p90 p99 max wall↓ %run excl on-CPU "
		"off-CPU ctx-sw instr IPC function\n"
		"6000 1 6000 500000 (0) 500ms 500ms 500ms 500ms 500ms 500ms 25.0% 500ms 2.00µs "
		"500ms 1 3000 0.50 nap\n",
		0);
	profile_free(&profile);
}

static void without_counters_ticks_lead_and_times_take_the_room(void **state)
{
	struct profile profile = server_profile(NO_COUNTERS);

	(void)state;
	ASSERT_TABLE(&profile, 80,
		     "\ntsc calls tsc/call µs/call (sd) p99 max wall↓ ctx-sw function\n", 0);
	ASSERT_TABLE(&profile, 80,
		     "No room for excl, off-CPU, p50, %run and 3 more; choose with --columns.", 0);
	ASSERT_TABLE(&profile, 120, " (sd) p50 p99 max wall↓ %run excl off-CPU ctx-sw function\n",
		     0);
	ASSERT_TABLE(&profile, 200,
		     " min p50 p90 p99 max wall↓ %run excl on-CPU off-CPU ctx-sw function\n", 0);
	profile_free(&profile);
}

/* The column at which a part of a line starts. */
static size_t column_of(const char *table, const char *part)
{
	const char *at = strstr(table, part), *line = at;

	assert_non_null(at);
	while (line > table && line[-1] != '\n')
		line--;

	char *before = strndup(line, (size_t)(at - line));
	size_t column = text_width(before);

	free(before);
	return column;
}

static void headings_stand_over_the_columns_that_they_speak_of(void **state)
{
	struct profile profile = server_profile(NO_COUNTERS);

	(void)state;
	for (size_t width = 80; width <= 200; width += 40) {
		char *table = table_at(&profile, width, (struct view_request){ 0 });

		assert_int_equal(column_of(table, "on-CPU"), 0);
		assert_holds(table, "\non-CPU on-CPU wall time per call ");
		assert_true(column_of(table, "calls ") >= strlen("on-CPU"));
		assert_int_equal(column_of(table, " on-CPU") + 1, column_of(table, "tsc/call"));
		assert_int_equal(column_of(table, "wall time per call"),
				 column_of(table, "µs/call"));
		assert_in_range(column_of(table, "all calls"), column_of(table, "max") + 3,
				column_of(strchr(strstr(table, "all calls"), '\n'), "wall"));
		free(table);
	}
	profile_free(&profile);
}

static void a_long_name_keeps_its_method_at_80_and_is_whole_at_200(void **state)
{
	struct profile profile = server_profile(NO_COUNTERS);

	(void)state;
	ADD_CALL(&profile, &add_function(&profile, LONG_NAME)->tally, 50);
	ASSERT_TABLE(&profile, 80, "push_back(..)\n", 0);
	ASSERT_TABLE(&profile, 80, " (sd) p99 max wall↓ function\n", 0);
	ASSERT_TABLE(&profile, 200, " " LONG_NAME "\n", 0);
	ASSERT_TABLE(&profile, 200, " min p50 p90 ", 0);
	profile_free(&profile);
}

static void a_function_has_one_label_in_all_blocks(void **state)
{
	struct profile profile = make_profile(EVERY_EVENT);

	(void)state;
	ADD_CALL(&profile, &add_function(&profile, TREE_NAME)->tally, 50);

	char *table = table_at(&profile, 100, (struct view_request){ .histogram = "" });
	const char *end = strchr(strstr(table, "pick_next"), '\n'), *start = end;

	while (start[-1] != ' ')
		start--;

	char *label = alloc_printf(" %.*s\n", (int)(end - start), start);

	assert_true(count_matches(table, " function\n") > 1);
	assert_int_equal(count_matches(table, label), count_matches(table, " function\n") + 1);
	free(label);
	free(table);
	profile_free(&profile);
}

static void excl_is_shown_and_explained_only_where_it_differs(void **state)
{
	struct profile profile = server_profile(NO_COUNTERS);

	(void)state;
	ASSERT_TABLE(&profile, 200, "\nexcl (exclusive) is a function's cost without", 0);
	profile.functions[0].tally.counters[WALL].self =
		profile.functions[0].tally.counters[WALL].total;

	char *table = table_at(&profile, 200, (struct view_request){ 0 });

	assert_lacks(table, "excl");
	assert_lacks(table, "No room");
	ASSERT_TABLE(&profile, 200, " excl ", .columns = "+self");
	free(table);
	profile_free(&profile);
}

static void the_event_that_sorts_the_rows_has_its_total_shown(void **state)
{
	struct profile profile = server_profile(COUNTERS);

	(void)state;
	ASSERT_TABLE(&profile, 80, " wall on-CPU↓ function\n12.0M 1000 ", .event = "cpu-ns");
	ASSERT_TABLE(&profile, 100, " 24.0M parse", .event = "instructions");
	profile_free(&profile);
}

static void a_list_gives_just_its_columns_and_signs_change_the_default(void **state)
{
	struct profile profile = server_profile("cycles,instructions,page-faults");

	(void)state;
	ADD_CALL(&profile, &profile.functions[2].tally, 100, 100, 0, 300, 600, 70);
	ASSERT_TABLE(&profile, 80, "\np99 calls (sd) function\n500ms 1 (0) nap\n",
		     .columns = " P99, calls,,sd,calls,");
	ASSERT_TABLE(&profile, 80, "\nµs/call function\n", .columns = "us/call,wall-ns.mean");
	ASSERT_TABLE(&profile, 80, "\n0.100! 70 35 tiny\n",
		     .columns = "mean,faults.max,page-faults/call");
	ASSERT_TABLE(&profile, 120, " µs/call p90 p99 max ", .columns = "-(sd),+ p90,-p50");
	ASSERT_TABLE(&profile, 200, " total /call p99 function\n", .columns = "+page-faults.p99");
	ASSERT_TABLE(&profile, 200, " instr IPC function\n", .columns = "-page-faults,-ctx-sw");
	ASSERT_TABLE(&profile, 80, "\ninstr IPC function\n", .columns = "instr/call,ipc,INSTR");
	ASSERT_TABLE(&profile, 200, " total excl /call function\n", .columns = "all");
	profile_free(&profile);
}

static void the_usual_columns_give_way_to_chosen_ones_and_are_named(void **state)
{
	struct profile profile = server_profile(NO_COUNTERS);

	(void)state;
	ASSERT_TABLE(&profile, 80, " µs/call p50 p99 max wall↓ on-CPU function\n",
		     .columns = "+p50,+on-CPU");
	ASSERT_TABLE(&profile, 80, "No room for tsc/call, tsc, (sd), ",
		     .columns = "+p50,+on-CPU,+p90");
	ASSERT_TABLE(&profile, 60, " min p50 p90 ", .columns = "+p50,+p90,+min,+on-CPU");

	char *table = table_at(
		&profile, 60,
		(struct view_request){ .columns = "+min,+p50,+p90,+%run,+excl,+on-CPU,+off-CPU" });

	assert_int_equal(count_matches(table, " function\n"), 2);
	assert_holds(table, "\ncalls ");
	free(table);
	profile_free(&profile);
}

static void a_throttled_row_is_marked_as_partial_at_any_width(void **state)
{
	struct profile profile = server_profile(NO_COUNTERS);

	(void)state;
	profile.functions[0].estimate.unobserved = 0.8;
	for (size_t width = 60; width <= 140; width += 10) {
		char *table = table_at(&profile, width, (struct view_request){ 0 });
		const char *left_out = strstr(table, "No room") ?: "";

		assert_holds(table, "≥1000 ");
		assert_holds(table, " ≥4.00ms ");
		assert_lacks(table, "≥500ms");
		assert_lacks(table, "all calls");
		assert_lacks(left_out, "observed");
		free(table);
	}
	profile_free(&profile);
}

static void columns_without_room_are_named_by_their_titles(void **state)
{
	struct profile profile = server_profile(NO_COUNTERS);
	struct tree_builder builder;

	(void)state;
	start_samples(&builder, &profile);
	add_stack(&builder, 1, "main;parse", 50, 0);
	tree_builder_close(&builder);
	ASSERT_TABLE(&profile, 80, "total%, ctx-sw", 0);
	profile_free(&profile);
}

static void figures_have_a_unit_one_sign_and_a_legend(void **state)
{
	struct profile profile = make_profile("task-clock");
	struct tally *tally = &add_function(&profile, "foo")->tally;

	(void)state;
	ADD_CALL(&profile, tally, 8, 8, 0, 7580000);
	tally->counters[WALL].noise = 10;
	ASSERT_TABLE(&profile, 80, " 7.58ms 7.58ms foo\n", 0);
	ASSERT_TABLE(&profile, 80, "\n~0% foo\n\n%run is wall as a share", .columns = "%run");
	profile_free(&profile);
}

static void a_column_that_cannot_be_shown_is_refused_with_the_reason(void **state)
{
	struct profile profile = server_profile(NO_COUNTERS);

	(void)state;
	ASSERT_REFUSED(&profile, "no column 'p95'", .view.columns = "calls,p95");
	ASSERT_REFUSED(&profile, "tsc/call us/call sd min p50", .view.columns = "-tsc.median");
	ASSERT_REFUSED(&profile, "no instructions for the column ipc: " NO_PMU,
		       .view.columns = "+ipc");
	ASSERT_REFUSED(&profile, "no cycles for the column cycles.p99: " NO_PMU,
		       .view.columns = "cycles.p99");
	ASSERT_REFUSED(&profile, "page-faults, which is not measured",
		       .view.columns = "page-faults");
	ASSERT_REFUSED(&profile, "needs samples", .view.columns = "self%");
	ASSERT_REFUSED(&profile, "is empty", .view.columns = " , ");
	ASSERT_REFUSED(&profile, "csv has no choice of columns", .format = "csv",
		       .view.columns = "calls");
	ASSERT_REFUSED(&profile, "show call paths",
		       .view = { .columns = "calls", .view = "top-down" });
	profile_free(&profile);
}

static void the_columns_of_intervals_stay_in_place(void **state)
{
	struct profile profile = server_profile(NO_COUNTERS);

	(void)state;
	profile.interval = true;

	char *busy = table_at(&profile, 100, (struct view_request){ 0 });

	for (size_t i = 0; i < 2; i++)
		profile.functions[i].tally.calls = profile.functions[i].tally.returned = 0;

	char *quiet = table_at(&profile, 100, (struct view_request){ 0 });

	assert_lacks(quiet, "500ms");
	assert_memory_equal(busy, quiet, (size_t)(strstr(busy, " function\n") - busy));
	free(busy);
	free(quiet);
	profile_free(&profile);
}

static void trees_of_calls_say_excl_and_use_a_wide_terminal(void **state)
{
	struct profile profile = make_profile("");
	const struct view_request top_down = { .view = "top-down" };
	struct tree_builder builder;

	(void)state;
	add_function(&profile, "main");
	start_calls(&builder, &profile);
	add_stack(&builder, 1, "main", 1, 1000);
	add_stack(&builder, 1, "main;" TREE_NAME, 2, 3000);
	tree_builder_close(&builder);

	char *narrow = table_at(&profile, 80, top_down), *wide = table_at(&profile, 200, top_down);

	assert_holds(narrow, "total% excl% total excl calls function");
	assert_holds(narrow, "\nexcl (exclusive) is ");
	assert_lacks(narrow, "self");
	assert_holds(wide, "75.0% 75.0% 3.00µs 3.00µs 2 └ " TREE_NAME " ");
	free(narrow);
	free(wide);
	profile_free(&profile);
}

static struct profile random_profile(const char *events, unsigned short seed[3])
{
	struct profile profile = make_profile(events);
	uint64_t values[24];

	for (int count = 0; count < 4; count++) {
		struct profile_function *function =
			add_function(&profile, &LONG_NAME[nrand48(seed) % 4 * 20]);

		function->file = alloc_printf("%0*d.c", (int)(nrand48(seed) % 30), count);
		function->estimate.unobserved = nrand48(seed) % 8 ? 0 : 0.5;
		for (size_t i = 0; i < ARRAY_SIZE(values); i++)
			values[i] = (uint64_t)nrand48(seed) >> nrand48(seed) % 31;
		add_call(&profile, &function->tally, values);
		function->tally.counters[WALL].self /= 2;
	}
	profile.interval = nrand48(seed) % 2;
	return profile;
}

/* The words on all lines of titles, but for `function`. */
static size_t count_titles(const char *table)
{
	size_t count = 0;

	for (const char *end = table; (end = strstr(end + 1, "  function\n"));) {
		for (const char *at = end - 1; *at != '\n'; at--)
			count += *at != ' ' && at[1] == ' ';
	}
	return count;
}

static void at_any_width_nothing_overflows_and_no_column_goes_missing_silently(void **state)
{
	static const char *const always[] = { " calls ", "µs/call", "(sd)",
					      " p99 ",   " max ",   " wall↓ " };
	static const char *const asked[] = {
		"instr ",     "IPC",         "ctx-sw",         "cache-miss ", "branch-miss ",
		"bus-cycles", "page-faults", "cpu-migrations", "cycles:k"
	};
	unsigned short seed[3] = { 1, 7, 17 };

	(void)state;
	for (size_t width = 60; width <= 220; width++) {
		struct profile usual = random_profile(width % 2 ? COUNTERS : NO_COUNTERS, seed);
		struct profile every = random_profile(EVERY_EVENT, seed);
		char *table = table_at(&usual, width, (struct view_request){ 0 });
		char *chosen = table_at(&usual, width, (struct view_request){ .columns = "all" });
		char *events = table_at(&every, width, (struct view_request){ 0 });

		assert_int_equal(count_matches(table, "  function\n"),
				 1 + !!strstr(table, "estimated"));
		assert_true(strstr(table, "No room for") ||
			    count_titles(table) == count_titles(chosen));
		for (size_t i = 0; i < ARRAY_SIZE(always); i++)
			assert_true(strstr(chosen, always[i]) &&
				    (width < 80 || strstr(table, always[i])));
		assert_lacks(chosen, "No room");
		for (size_t i = 0; i < ARRAY_SIZE(asked); i++)
			assert_holds(events, asked[i]);
		free(table);
		free(chosen);
		free(events);
		profile_free(&usual);
		profile_free(&every);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(with_counters_columns_join_as_the_width_allows),
		cmocka_unit_test(without_counters_ticks_lead_and_times_take_the_room),
		cmocka_unit_test(headings_stand_over_the_columns_that_they_speak_of),
		cmocka_unit_test(a_long_name_keeps_its_method_at_80_and_is_whole_at_200),
		cmocka_unit_test(a_function_has_one_label_in_all_blocks),
		cmocka_unit_test(excl_is_shown_and_explained_only_where_it_differs),
		cmocka_unit_test(the_event_that_sorts_the_rows_has_its_total_shown),
		cmocka_unit_test(a_list_gives_just_its_columns_and_signs_change_the_default),
		cmocka_unit_test(the_usual_columns_give_way_to_chosen_ones_and_are_named),
		cmocka_unit_test(a_throttled_row_is_marked_as_partial_at_any_width),
		cmocka_unit_test(columns_without_room_are_named_by_their_titles),
		cmocka_unit_test(figures_have_a_unit_one_sign_and_a_legend),
		cmocka_unit_test(a_column_that_cannot_be_shown_is_refused_with_the_reason),
		cmocka_unit_test(the_columns_of_intervals_stay_in_place),
		cmocka_unit_test(trees_of_calls_say_excl_and_use_a_wide_terminal),
		cmocka_unit_test(
			at_any_width_nothing_overflows_and_no_column_goes_missing_silently),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
