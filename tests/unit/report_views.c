#include "core/shorten.h"
#include "report/frame_spec.h"
#include "trees.h"

/* 100 samples of a millisecond each. */
static int set_up(void **state)
{
	struct profile *profile = alloc_zeroed(1, sizeof(*profile));
	struct tree_builder builder;

	profile->final = true;
	start_samples(&builder, profile);
	add_stack(&builder, 10, "c_start;main;parse;c_read;k_copy", 40, 40000000);
	add_stack(&builder, 10, "c_start;main;parse", 20, 20000000);
	add_stack(&builder, 11, "c_start;main;pack;z_deflate;libzip.so.5+0x1a0", 25, 25000000);
	add_stack(&builder, 11, "c_start;main;pack;c_qsort;geo::less<int>(int, int)", 10, 10000000);
	add_stack(&builder, 20, "c_start;main;pack;pack.isra.0", 4, 4000000);
	add_stack(&builder, 20, "c_start;c_exit", 1, 1000000);
	tree_builder_close(&builder);
	*state = profile;
	return 0;
}

static int tear_down(void **state)
{
	profile_free(*state);
	free(*state);
	return 0;
}

static struct profile exact_profile(void)
{
	struct profile profile = make_profile("-cycles");
	struct tree_builder builder;

	ADD_CALL(&profile, &add_function(&profile, "main")->tally, 10000);
	start_calls(&builder, &profile);
	add_stack(&builder, 0, "main", 1, 1000);
	add_stack(&builder, 0, "main;walk", 2, 2000);
	add_stack(&builder, 0, "main;walk;walk", 4, 3000);
	add_stack(&builder, 0, "main;walk;c_read", 30, 4000);
	tree_builder_close(&builder);
	return profile;
}

static void samples_are_listed_by_function_with_their_losses(void **state)
{
	struct profile *profile = *state;

	profile->sampling.lost = 3;
	profile->sampling.truncated = 1;
	ASSERT_SHOWS(profile,
		     "self% total% samples function module\n"
		     "40.0% 40.0% 40 k_copy [kernel]\n"
		     "25.0% 25.0% 25 libzip.so.5+0x1a0 libzip.so.5.4.1\n"
		     "20.0% 60.0% 20 parse prog\n",
		     0);
	ASSERT_SHOWS(profile,
		     "100 samples of cpu-clock at 1000 Hz: 3 lost, 1 with a truncated stack.", 0);
	ASSERT_SHOWS(profile, "20.0% 60.0% 20.0ms 60.0ms parse", .view.event = "cpu-ns");
	ASSERT_SHOWS(profile, "\r\n0,true,parse," PROGRAM ",,,,,,20,60,20000000,60000000\r\n",
		     .format = "csv");
}

static void the_trees_show_callees_or_callers_under_each_function(void **state)
{
	ASSERT_SHOWS(*state,
		     "100% 0% 100 c_start libc.so.6\n99.0% 0% 99 ├ main prog\n"
		     "60.0% 20.0% 60 │ ├ parse prog\n40.0% 0% 40 │ │ └ c_read libc.so.6\n",
		     .view.view = "top-down");
	ASSERT_SHOWS(*state, "40.0% 40 k_copy [kernel]\n40.0% 40 └ c_read libc.so.6\n",
		     .view.view = "bottom-up");
	ASSERT_SHOWS(*state, ",parse," PROGRAM ",,,,,,3,2,20,60,", .format = "csv",
		     .view.view = "top-down");
	ASSERT_SHOWS(*state, "parse;main;c_start 20\n", .format = "folded",
		     .view.view = "bottom-up");
}

static void groups_hold_their_own_functions(void **state)
{
	ASSERT_SHOWS(*state, "35.0% 35.0% 35 tid 11 worker\n25.0% 25.0% 25 libzip",
		     .view.by = "thread");
	ASSERT_SHOWS(*state, "5.0% 5.0% 5 pid 20 prog\n4.0% 4.0% 4 pack.isra.0",
		     .view.by = "process");
	ASSERT_SHOWS(*state, "34.0% 99.0% 34 prog\n20.0% 60.0% 20 parse\n", .view.by = "module");
	ASSERT_SHOWS(*state, "tid 10 worker;c_start;main;parse 20\n", .format = "folded",
		     .per_thread = true);
	ASSERT_SHOWS(*state, "libc.so.6;prog;libzip.so.5.4.1 25\n", .format = "folded",
		     .view.by = "module");
	ASSERT_SHOWS(*state, ",main," PROGRAM ",,20,prog,,,0,4,", .format = "csv",
		     .view.by = "process");
}

static void a_spec_is_spelled_as_for_func(void **state)
{
	static const char *const cases[][2] = {
		{ "parse", "60" },
		{ "par*", "60" },
		{ "prog:parse", "60" },
		{ "libzip", "25" },
		{ "zip", "25" },
		{ "libzip*", "25" },
		{ "libzip.so.5", "25" },
		{ LIBZIP, "25" },
		{ "libzip:*", "25" },
		{ "libzip:0x1a0", "25" },
		{ "libzip:0x*", "25" },
		{ "libzip.so.5+0x1a0", "25" },
		{ "[kernel]", "40" },
		{ "kernel", "40" },
		{ "geo::less", "10" },
		{ "geo::less<int>(int,int)", "10" },
		{ "_ZN3geo4lessIiEEbii", "10" },
		{ "pack", "39" },
		{ "pack.isra.0", "4" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *part =
			alloc_printf("100%% is %s samples.\nAfter --focus %s, %ld.0%% of the 100 ",
				     cases[i][1], cases[i][0], 100 - strtol(cases[i][1], NULL, 10));

		ASSERT_SHOWS(*state, part, .view.focus = SPECS(cases[i][0]));
		free(part);
	}
}

static void a_spec_that_matches_nothing_is_said(void **state)
{
	ASSERT_SHOWS(*state, "remark: --hide 'less' matches no function",
		     .view.hide = SPECS("less"));
	ASSERT_SHOWS(*state, "remark: --charge 'libc:parse' matches no",
		     .view.charge = SPECS("libc:parse"));
	ASSERT_SHOWS(*state, "Nothing is left after --focus nope,", .view.focus = SPECS("nope"));
}

static void charging_the_system_spares_the_program_and_its_own_libraries(void **state)
{
	char *text = show(
		*state, (struct output_options){ .format = "folded", .view.charge_system = true });

	assert_string_equal(text, "main;parse 60\n"
				  "main;pack;z_deflate;libzip.so.5+0x1a0 25\n"
				  "main;pack;geo::less<int>(int, int) 10\n"
				  "main;pack;pack.isra.0 4\n"
				  "c_start 1\n");
	free(text);
}

static void hide_and_focus_see_the_frames_that_are_charged(void **state)
{
	char *text = show(*state, (struct output_options){
					  .format = "folded",
					  .view = { .charge_system = true,
						    .focus = SPECS("c_read", "c_qsort"),
						    .hide = SPECS("pack") },
				  });

	assert_string_equal(text, "main;parse 40\n");
	free(text);
}

static void exact_paths_show_calls_and_a_caller_gets_no_calls_by_charging(void **state)
{
	struct profile profile = exact_profile();

	(void)state;
	ASSERT_SHOWS(&profile, "90.0% 20.0% 9.00µs 2.00µs 2 └ walk prog\n",
		     .view.view = "top-down");
	ASSERT_SHOWS(&profile, "90.0% 90.0% 9.00µs 9.00µs 6 walk prog\n",
		     .view.charge = SPECS("libc"));
	ASSERT_SHOWS(&profile, "main;walk;c_read 30\n", .format = "folded", .view.event = "calls");
	ASSERT_SHOWS(&profile, "main;walk;c_read 4000\n", .format = "folded");
	profile_free(&profile);
}

static void folded_names_cannot_break_a_line_apart(void **state)
{
	struct profile *profile = *state;

	free(profile->sampling.tree.frames[1].name);
	profile->sampling.tree.frames[1].name = alloc_string("f<[u8; 4]>\n\033[2J");
	ASSERT_SHOWS(profile, "\nc_start;f<[u8: 4]>\\n\\x1b[2J;parse;c_read;k_copy 40\n",
		     .format = "folded");
	ASSERT_SHOWS(profile, "├ f<[u8; 4]>\\n\\x1b[2J prog", .view.view = "top-down");
}

static void a_deep_and_wide_tree_is_cut_to_what_matters(void **state)
{
	const uint32_t size = 50000;
	struct profile profile = { 0 };
	struct tree_builder builder;
	uint32_t path = NO_PARENT;

	(void)state;
	start_samples(&builder, &profile);
	add_stack(&builder, 1, "small_but_shallow", size / 10, 0);
	for (uint32_t i = 0; i < size; i++) {
		path = tree_add_path(&builder, path,
				     tree_add_frame(&builder, "a_function_with_a_rather_long_name",
						    PROGRAM, i + 1),
				     0);
		tree_add_values(&builder, path, (uint64_t[]){ 1, 0 });
	}
	tree_builder_close(&builder);

	char *text = show(&profile, (struct output_options){ .view.view = "top-down" });

	assert_in_range(count_matches(text, "\n"), 50, 210);
	assert_holds(text, " [100] a_func");
	assert_holds(text, "5000 small_but_shallow");
	assert_holds(text, "paths are left out");
	assert_fits(text, USUAL_WIDTH);
	free(text);
	ASSERT_SHOWS(&profile, "paths are left out", .view.view = "bottom-up");
	ASSERT_SHOWS(&profile, "rows are left out", 0);
	ASSERT_REFUSED(&profile, "would take over 1 GiB", .format = "folded");
	ASSERT_REFUSED(&profile, "would take over 1 GiB", .format = "pprof");
	profile_free(&profile);
}

static void a_name_is_found_however_it_was_shortened(void **state)
{
	static const struct {
		const char *name, *module;
		uint64_t vaddr;
	} frames[] = {
		{ "geo::Box::operator()(int, char const*) const [clone .isra.0]", PROGRAM, 1 },
		{ "std::vector<int, std::allocator<int> >::_M_realloc_insert<int>(int*, int&&)",
		  PROGRAM, 2 },
		{ "(anonymous namespace)::a_rather_long_label[abi:cxx11](long, long)", PROGRAM, 3 },
		{ "<app::Square<f64, u8> as app::Shape>::area_of_the_whole", PROGRAM, 4 },
		{ "example.com/a/server.(*Mux).ServeEveryRequest.func1", PROGRAM, 5 },
		{ "sqlite3_column_database_name16.constprop.0", PROGRAM, 6 },
		{ "_json.cpython-311-x86_64-linux-gnu.so+0x4c40",
		  "/lib/_json.cpython-311-x86_64-linux-gnu.so", 0x4c40 },
		{ "a-program-with-a-long-name+0x4c40", "/bin/a-program-with-a-long-name", 0x4c40 },
	};
	struct profile_tree tree;
	struct tree_builder builder;

	(void)state;
	tree_builder_open(&builder, &tree, NULL, 0);
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		tree_add_frame(&builder, frames[i].name, frames[i].module, frames[i].vaddr);
	tree_builder_close(&builder);
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
		for (size_t width = 14; width < strlen(frames[i].name); width++) {
			char *shown = shorten_name(frames[i].name, width);
			uint8_t marks[ARRAY_SIZE(frames)] = { 0 },
				expected[ARRAY_SIZE(frames)] = { 0 };

			expected[i] = 1;
			frame_spec_mark(shown, &tree, 1, marks);
			if (memcmp(marks, expected, sizeof(marks)) != 0 ||
			    text_width(shown) > width)
				fail_msg("%s does not stand for just %s", shown, frames[i].name);
			free(shown);
		}
	}
	profile_tree_free(&tree);
}

static void callers_that_few_samples_pass_through_have_no_row(void **state)
{
	struct profile profile = { 0 };
	struct tree_builder builder;

	(void)state;
	start_samples(&builder, &profile);
	add_stack(&builder, 1, "main;work", 198, 0);
	add_stack(&builder, 1, "main;c_twice;k_once;k_leaf", 1, 0);
	add_stack(&builder, 1, "main;c_twice;k_leaf", 1, 0);
	tree_builder_close(&builder);

	char *text = show(&profile, (struct output_options){ 0 });

	assert_holds(text, "0 c_twice");
	assert_holds(text, "2 k_leaf");
	assert_lacks(text, "k_once");
	assert_holds(text, "rows are left out");
	free(text);
	ASSERT_SHOWS(&profile, "k_once", .format = "csv");
	profile_free(&profile);
}

static void a_request_without_a_true_meaning_is_refused(void **state)
{
	ASSERT_REFUSED(*state, "--view takes flat, top-down or bottom-up", .view.view = "tree");
	ASSERT_REFUSED(*state, "--by takes line, thread, process, comm, cmdline or module",
		       .view.by = "cpu");
	ASSERT_REFUSED(*state, "--data takes exact or sampled", .view.data = "both");
	ASSERT_REFUSED(*state, "--hide takes a function", .view.hide = SPECS("libc:"));
	ASSERT_REFUSED(*state, "json holds the whole profile", .format = "json",
		       .view.charge_system = true);
	ASSERT_REFUSED(*state, "pprof has no flat view", .format = "pprof", .view.view = "flat");
	ASSERT_REFUSED(*state, "csv has no place for --slowest", .format = "csv",
		       .view.slowest = 1);
	ASSERT_REFUSED(*state, "whatever their path", .view.histogram = "",
		       .view.charge_system = true);
	ASSERT_REFUSED(*state, "does not go with --by module", .per_thread = true,
		       .view.by = "module");
}

static void a_view_of_what_was_not_recorded_says_how_to_record_it(void **state)
{
	struct profile exact = exact_profile();

	ASSERT_REFUSED(*state, "record those with --func or --hot", .view.data = "exact");
	ASSERT_REFUSED(*state, "samples have no --histogram", .view.histogram = "");
	ASSERT_REFUSED(*state, "the paths hold: samples, cpu-ns", .view.event = "wall-ns");
	ASSERT_REFUSED(&exact, "record them with --sample", .view.data = "sampled");
	ASSERT_REFUSED(&exact, "no cycles for --event: " NO_PMU, .view.event = "cpu-cycles");
	ASSERT_REFUSED(&exact, "-e adds events", .view.histogram = "page-faults");
	ASSERT_REFUSED(&exact, "record it with --per-thread", .view.by = "thread");
	ASSERT_SHOWS(&exact, "record it with --per-thread", .per_thread = true);
	ASSERT_SHOWS(&exact, "record it with --func and --slowest 3", .view.slowest = 3);
	profile_tree_free(&exact.calls);
	ASSERT_REFUSED(&exact, "holds no call paths", .view.view = "top-down");
	profile_free(&exact);
}

#define VIEW_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		VIEW_TEST(samples_are_listed_by_function_with_their_losses),
		VIEW_TEST(the_trees_show_callees_or_callers_under_each_function),
		VIEW_TEST(groups_hold_their_own_functions),
		VIEW_TEST(a_spec_is_spelled_as_for_func),
		VIEW_TEST(a_spec_that_matches_nothing_is_said),
		VIEW_TEST(charging_the_system_spares_the_program_and_its_own_libraries),
		VIEW_TEST(hide_and_focus_see_the_frames_that_are_charged),
		VIEW_TEST(exact_paths_show_calls_and_a_caller_gets_no_calls_by_charging),
		VIEW_TEST(folded_names_cannot_break_a_line_apart),
		VIEW_TEST(a_deep_and_wide_tree_is_cut_to_what_matters),
		VIEW_TEST(a_name_is_found_however_it_was_shortened),
		VIEW_TEST(callers_that_few_samples_pass_through_have_no_row),
		VIEW_TEST(a_request_without_a_true_meaning_is_refused),
		VIEW_TEST(a_view_of_what_was_not_recorded_says_how_to_record_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
