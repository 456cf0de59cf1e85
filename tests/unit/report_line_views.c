#include "lined.h"

#include "report/view/figure.h"

static int set_up(void **state)
{
	struct profile *profile = alloc_zeroed(1, sizeof(*profile));

	*profile = lined_profile();
	*state = profile;
	return 0;
}

static int tear_down(void **state)
{
	profile_free(*state);
	free(*state);
	return 0;
}

static void lines_are_listed_with_as_much_of_their_path_as_tells_them_apart(void **state)
{
	ASSERT_SHOWS(*state,
		     "60.0% 60.0% 60 lib/util.h:3 hot prog\n15.0% 15.0% 15 main.c:13 hot prog\n"
		     "9.0% 9.0% 9 net/util.h:3 cold prog\n7.0% 10.0% 7 - raw prog\n",
		     .view.by = "line");
	ASSERT_SHOWS(*state, "10.0% is in code without lines, in prog and libc.so.6",
		     .view.by = "line");
	ASSERT_SHOWS(*state, "60 lib/util.h:3 mix (inlined)", .view.by = "line",
		     .view.shows_inlined = true);
	ASSERT_SHOWS(*state, "├ hot at main.c:13", .view.by = "line", .view.view = "top-down");
}

static void a_line_has_one_row_in_however_many_functions_it_is(void **state)
{
	struct tree_builder builder;
	struct profile profile;

	(void)state;
	start_lines(&builder, &profile);
	add_lined_stack(&builder, "one@/x/data.c:1>mix@/x/a.c:3", 30);
	add_lined_stack(&builder, "two@/x/data.c:2>mix@/x/a.c:3", 35);
	add_lined_stack(&builder, "three@x/a.c:3", 20);
	add_lined_stack(&builder, "four@/x/data.c:9", 15);
	finish_lines(&builder, &profile);
	ASSERT_SHOWS(&profile,
		     "65 /x/a.c:3 two and 1 more prog\n20.0% 20.0% 20 x/a.c:3 three prog\n"
		     "15.0% 15.0% 15 data.c:9 four",
		     .view.by = "line");
	profile_free(&profile);
}

static void what_was_inlined_from_the_system_is_charged_to_the_line_that_uses_it(void **state)
{
	struct tree_builder builder;
	struct profile profile;

	(void)state;
	start_lines(&builder, &profile);
	add_lined_stack(&builder, "sum@/x/a.c:3>add@/rustc/0/library/core/src/num.rs:9", 30);
	add_lined_stack(&builder, "sum@/x/a.c:3>at@/usr/include/c++/12/vector:9", 30);
	add_lined_stack(&builder, "sum@/x/a.c:4>own@/x/b.h:1", 40);
	finish_lines(&builder, &profile);
	ASSERT_SHOWS(&profile, "60 a.c:3 sum prog\n40.0% 40.0% 40 b.h:1 own (inlined)",
		     .view.by = "line", .view.shows_inlined = true, .view.charge_system = true);
	profile_free(&profile);
}

static void inlined_functions_are_marked_frames_in_every_view(void **state)
{
	const char *const groupings[] = { NULL, "thread", "process", "comm", "cmdline", "module" };

	ASSERT_HIDES(*state, "mix", .view.view = "top-down");
	ASSERT_SHOWS(*state, "81.0% 15.0% 81 ├ hot prog\n60.0% 60.0% 60 │ ├ mix (inlined)",
		     .view.view = "top-down", .view.shows_inlined = true);
	ASSERT_SHOWS(*state, "60 mix (inlined) prog\n60.0% 60 └ hot", .view.view = "bottom-up",
		     .view.shows_inlined = true);
	for (size_t i = 0; i < ARRAY_SIZE(groupings); i++)
		ASSERT_SHOWS(*state, "60.0% 60.0% 60 mix (inlined)", .view.by = groupings[i],
			     .view.shows_inlined = true);
}

static void filters_take_inlined_functions(void **state)
{
	ASSERT_SHOWS(*state, "100% 100% 60 mix (inlined)", .view.focus = SPECS("mix"));
	ASSERT_SHOWS(*state, "100% is 40 samples", .view.hide = SPECS("mix"));
	ASSERT_SHOWS(*state, "60.0% 60.0% 60 main.c:12 hot", .view.by = "line",
		     .view.charge = SPECS("mix"));
	ASSERT_HIDES(*state, "inlined", .view.focus = SPECS("hot"));
}

static void a_function_is_annotated_from_its_head_to_its_end(void **state)
{
	ASSERT_SHOWS(*state,
		     "hot in prog: 75.0% self, 81.0% total\nself% total% total line source\n"
		     "/src/main.c\n10 void hot(int data)\n11 {\n60.0% 60.0% 60 > 12 mix(data);\n"
		     "15.0% 15.0% 15 > 13 data++; // \\x1b[2J\n6.0% 6 14 write(data);\n15 }\n\n",
		     .view.annotate = "hot");
	ASSERT_SHOWS(*state, "{\n60.0% 60 > 12 mix(data);", .view.annotate = "hot",
		     .view.shows_inlined = true);
	ASSERT_SHOWS(*state, "mix (inlined) in prog: 60.0% self", .view.annotate = "prog:mix");
	ASSERT_SHOWS(*state, "60.0% 60.0% 60 > 3 return x * x;", .view.annotate = "mix");
}

static void without_source_it_has_instructions_or_else_the_numbers(void **state)
{
	ASSERT_SHOWS(*state,
		     "1004 load\n7.0% 7.0% 7 > 1008 multiply\n3.0% 3 > 100c call write\n"
		     "1010 return\nIt has no lines: build it with -g",
		     .view.annotate = "raw");
	ASSERT_SHOWS(*state, "/src/net/util.h\n9.0% 9.0% 9 > 3\nThe profile lacks its source",
		     .view.annotate = "cold");
	ASSERT_SHOWS(*state, "(code without a line)\nIts code is in no file",
		     .view.annotate = "k_write");
}

static void several_matches_come_hottest_first_and_none_gets_near_misses(void **state)
{
	char *text = show(*state, (struct output_options){ .view.annotate = "*o*" });

	assert_non_null(strstr(text, "hot in prog"));
	assert_non_null(strstr(strstr(text, "hot in prog"), "cold in prog"));
	free(text);
	ASSERT_REFUSED(*state, "did you mean 'mix'?", .view.annotate = "mox");
}

static void cold_stretches_are_left_out_and_a_recursion_counts_once(void **state)
{
	struct tree_builder builder;
	struct profile profile;
	struct text_buffer source;

	(void)state;
	start_lines(&builder, &profile);
	add_lined_stack(&builder, "walk@w.c:200;walk@w.c:200>walk@w.c:200", 900);
	for (int line = 301; line <= 400; line++)
		add_lined_stack(&builder, figure_printf("walk@w.c:%d", line).text, 1);
	finish_lines(&builder, &profile);
	fputs("void walk(void)", text_buffer_open(&source));
	for (int line = 102; line <= 400; line++)
		fprintf(source.stream, "\nstep%d(%0*d);", line, line == 203 ? 200 : 1, 0);
	add_listing(&profile, "w.c", 101, text_buffer_close(&source));
	ASSERT_SHOWS(&profile, "104 step104(0);\n...\n197 step197", .view.annotate = "walk");
	ASSERT_SHOWS(&profile, "w.c\n101 void walk(void)\n", .view.annotate = "walk");
	ASSERT_SHOWS(&profile, "90.0% 90.0% 900 > 200 step200", .view.annotate = "walk");
	ASSERT_SHOWS(&profile, "00..\n100 more have too few samples", .view.annotate = "walk");
	free(source.text);
	profile_free(&profile);
}

static void json_is_the_whole_profile_whatever_view_is_asked_for(void **state)
{
	char *plain = show(*state, (struct output_options){ .format = "json" });
	char *asked = show(
		*state, (struct output_options){
				.format = "json",
				.view = { .by = "line", .shows_inlined = true, .annotate = "x" } });

	assert_string_equal(asked, plain);
	free(asked);
	free(plain);
}

static void what_has_no_lines_is_refused_with_the_way_to_get_them(void **state)
{
	struct profile exact = make_profile("cycles"), *sampled = *state;

	ASSERT_REFUSED(&exact, "record samples with `pmbpf sample`", .view.by = "line");
	ASSERT_REFUSED(sampled, "leave out --data exact", .view.shows_inlined = true,
		       .view.data = "exact");
	ASSERT_REFUSED(sampled, "csv has no place for --annotate", .format = "csv",
		       .view.annotate = "hot");
	ASSERT_REFUSED(sampled, "takes no --inline", .format = "trace", .view.shows_inlined = true);
	ASSERT_REFUSED(sampled, "takes no --view", .view.annotate = "hot", .view.view = "top-down");
	profile_tree_free(&sampled->sampling.by_address);
	ASSERT_REFUSED(sampled, "hold no lines, which --inline needs", .view.shows_inlined = true);
	ASSERT_SHOWS(sampled, "if inlined, add --inline", .view.focus = SPECS("mix"));
	profile_free(&exact);
}

#define VIEW_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		VIEW_TEST(lines_are_listed_with_as_much_of_their_path_as_tells_them_apart),
		cmocka_unit_test(
			what_was_inlined_from_the_system_is_charged_to_the_line_that_uses_it),
		cmocka_unit_test(a_line_has_one_row_in_however_many_functions_it_is),
		VIEW_TEST(inlined_functions_are_marked_frames_in_every_view),
		VIEW_TEST(filters_take_inlined_functions),
		VIEW_TEST(a_function_is_annotated_from_its_head_to_its_end),
		VIEW_TEST(without_source_it_has_instructions_or_else_the_numbers),
		VIEW_TEST(several_matches_come_hottest_first_and_none_gets_near_misses),
		VIEW_TEST(cold_stretches_are_left_out_and_a_recursion_counts_once),
		VIEW_TEST(json_is_the_whole_profile_whatever_view_is_asked_for),
		VIEW_TEST(what_has_no_lines_is_refused_with_the_way_to_get_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
