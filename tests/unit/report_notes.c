/* The notes under a report: which there are, in which order, and that every view has the same. */
#include <json-c/json.h>

#include "profile/interval.h"
#include "report/view/notes.h"
#include "trees.h"

static int set_up(void **state)
{
	struct profile *profile = alloc_zeroed(1, sizeof(*profile));

	*profile = make_profile("");
	profile->has_exit_status = profile->is_launched = true;
	*state = profile;
	return 0;
}

static int tear_down(void **state)
{
	profile_free(*state);
	free(*state);
	return 0;
}

/* Each note on a line. */
static char *notes_of(const struct profile *profile, struct output_options request)
{
	struct presentation shown;
	struct caveats caveats;
	struct text_buffer text;

	assert_int_equal(presentation_open(&request, format_table(), profile, &shown), 0);
	notes_of_report(&shown.profile, &shown.options, &caveats);
	text_buffer_open(&text);
	for (size_t i = 0; i < caveats.count; i++)
		fprintf(text.stream, "%s\n", caveats.items[i].text);
	caveats_free(&caveats);
	presentation_close(&shown);
	return text_buffer_close(&text);
}

static void assert_notes(const struct profile *profile, struct output_options request,
			 const char *held, const char *lacked)
{
	char *text = notes_of(profile, request);

	assert_holds(text, held);
	if (lacked)
		assert_lacks(text, lacked);
	free(text);
}

#define ASSERT_NOTES(profile, held, lacked, ...)                                                   \
	assert_notes(profile, (struct output_options){ __VA_ARGS__ }, held, lacked)

/* A spec with a star is a glob. */
static struct profile_function *add_selected(struct profile *profile, const char *name,
					     const char *spec, bool is_called)
{
	struct profile_function *function = add_function(profile, name);

	if (strchr(spec, '*'))
		notes_add(&function->globs, "%s", spec);
	else
		function->named_as = alloc_string(spec);
	if (is_called)
		ADD_CALL(profile, &function->tally, 5000);
	return function;
}

static void a_glob_s_uncalled_matches_are_named_only_while_they_are_few(void **state)
{
	add_selected(*state, "db_get", "db_*", true);
	add_selected(*state, "db_put", "db_*", false);
	ASSERT_NOTES(*state, "1 function that a glob matched was not called: db_put.", "Nothing",
		     0);
	for (int i = 0; i < 9; i++)
		add_selected(*state, figure_printf("db_%d", i).text, "db_*", false);
	ASSERT_NOTES(*state, "10 functions that a glob matched were not called;", "db_", 0);
}

static void a_glob_is_named_only_if_none_of_its_matches_was_called(void **state)
{
	add_selected(*state, "net_send", "net_*", false);
	add_selected(*state, "net_poll", "net_*", false);
	ASSERT_NOTES(*state, "Nothing that matches 'net_*' (2 functions) was called.", "net_send",
		     0);
	notes_add(&add_selected(*state, "net_read", "net_read", true)->globs, "net_*");
	ASSERT_NOTES(*state, "not called: net_send and net_poll.", "Nothing", 0);
}

static void a_namesake_is_told_by_its_module_or_its_file(void **state)
{
	struct profile_function *other = add_selected(*state, "init", "libzip:init", false);

	free(other->module);
	other->module = alloc_string(LIBZIP);
	add_selected(*state, "init", "prog:init", true)->file = alloc_string("/src/a.c");
	ASSERT_NOTES(*state,
		     "init in libzip.so.5.4.1 was not called, but another function of that name "
		     "was: init in prog.\n",
		     NULL, 0);
	add_selected(*state, "init", "prog:init", false)->file = alloc_string("/src/b.c");
	ASSERT_NOTES(*state, "and init in b.c were not called", NULL, 0);
}

static void long_instantiations_of_one_template_stay_apart(void **state)
{
	add_selected(*state, "shop::store::Stack<shop::goods::Apple, shop::Pool<int> >::push(int)",
		     "push", false);
	add_selected(*state, "shop::store::Stack<shop::goods::Pear, shop::Pool<int> >::push(int)",
		     "push", true);

	char *text = notes_of(*state, (struct output_options){ 0 });

	assert_holds(strstr(text, "was not called"), "Pear");
	*strstr(text, "was not called") = '\0';
	assert_holds(text, "Apple");
	assert_holds(text, "::push");
	free(text);
}

static void only_a_cause_with_evidence_is_given(void **state)
{
	struct profile *profile = *state;

	add_selected(profile, "serve", "serve", false);
	ASSERT_NOTES(profile, "serve was not called. Either the run did not reach", "attach", 0);
	profile->exit_status = 2;
	ASSERT_NOTES(profile, "shows what runs. The program ended with exit status 2", "attach", 0);
	profile->has_exit_status = profile->is_launched = false;
	profile->has_cpu_ns = true;
	profile->cpu_ns = profile->elapsed_ns / 2;
	ASSERT_NOTES(profile, "before the attach", "idle", 0);
	profile->cpu_ns = 1000000;
	ASSERT_NOTES(profile, "idle (1.00ms of CPU time in 2.00s)", "--children", 0);
	profile->unmeasured_children = 4;
	ASSERT_NOTES(profile, "under load. The calls may also be in a child process", NULL, 0);
	profile->has_cpu_ns = false;
	profile->unmeasured_children = 0;
	profile->elapsed_ns = 200000000;
	ASSERT_NOTES(profile, "measure for longer than 200ms", "idle", 0);
	profile->resets = 1;
	ASSERT_NOTES(profile, "than 200ms. Calls before the reset are not counted", "idle", 0);
}

static void a_warning_gives_way_only_to_a_cause_that_says_the_same(void **state)
{
	struct profile *profile = *state;

	profile->unmeasured_children = 1;
	notes_add(&profile->warnings,
		  "the target had 1 child process; --children measures those too");
	notes_add(&profile->warnings,
		  "half was also inlined into main: those calls are not counted");
	notes_add(&profile->warnings,
		  "gone was also inlined into main: those calls are not counted");
	notes_add(&add_selected(profile, "half", "half", true)->inlined_into, "main");
	notes_add(&add_selected(profile, "gone", "gone", false)->inlined_into, "main");
	ASSERT_NOTES(profile, "warning: half was also inlined", "warning: gone", 0);
	ASSERT_NOTES(profile, "warning: the target had 1 child", "may also", 0);
	add_selected(profile, "never", "never", false);
	ASSERT_NOTES(profile, "never was not called. Either the run did not reach", NULL, 0);
	ASSERT_NOTES(profile, "may also be in a child process", "the target had", 0);
}

static void a_sampled_function_without_calls_was_running_already(void **state)
{
	struct profile *profile = *state;
	struct profile_function *loop = add_selected(profile, "loop", "loop", false);
	struct tree_builder builder;

	free(loop->module);
	loop->module = alloc_string(PROGRAM);
	loop->vaddr = 0x40;
	start_samples(&builder, profile);
	add_stack(&builder, 1, "prog+0x40;poll", 5, 0);
	tree_builder_close(&builder);
	ASSERT_NOTES(profile, "loop was not called.", "entered before", 0);
	profile->has_exit_status = profile->is_launched = false;
	ASSERT_NOTES(profile, "loop was not called. It was entered before counting began", NULL, 0);
}

static void a_thousand_long_names_take_a_few_lines(void **state)
{
	for (int i = 0; i < 1000; i++) {
		char *name = alloc_printf("deep::Box<%0*d>::method%d(int, int)", 1000, i, i);

		if (i % 2)
			notes_add(&add_selected(*state, name, name, false)->inlined_into, "%s",
				  name);
		else
			add_selected(*state, name, name, false);
		free(name);
	}

	char *text = show(*state, (struct output_options){ 0 });

	assert_holds(text, "::method0(");
	assert_holds(text, "987 more");
	assert_in_range(count_matches(text, "\n"), 6, 25);
	free(text);
}

static void a_later_interval_does_not_repeat_the_names(void **state)
{
	struct profile *profile = *state, interval;
	struct caveats caveats;

	add_selected(profile, "serve", "serve", true);
	add_selected(profile, "spare", "spare", false);
	profile_interval(profile, profile, &interval);
	notes_of_report(&interval, &(struct view_options){ .continues = true }, &caveats);
	assert_int_equal(caveats.count, 1);
	assert_string_equal(caveats.items[0].text, "No call was made in this interval.");
	caveats_free(&caveats);
	ASSERT_NOTES(&interval, "serve and spare were not called in this interval.\n", NULL, 0);
	profile_free(&interval);
}

static void a_condition_that_no_call_met_explains_the_empty_report(void **state)
{
	struct profile_function *function = add_selected(*state, "serve", "serve", false);

	notes_add(&function->conditions, "arg0 > 9");
	function->filtered = 31;
	ASSERT_NOTES(*state, "No call met the conditions of --where.\n", "not called", 0);
}

static void a_total_below_the_sum_of_the_calls_is_put_down_to_recursion(void **state)
{
	add_selected(*state, "flat", "flat", true);

	struct tally *tally = &add_selected(*state, "fib", "fib", true)->tally;

	ADD_CALL(*state, tally, 2000);
	ASSERT_NOTES(*state, "", "recursion", 0);
	tally->counters[WALL].total = 5000;
	ASSERT_NOTES(*state, "In the recursion of fib, a total counts only the outermost", "flat",
		     0);
}

static void add_samples(struct profile *profile)
{
	struct tree_builder builder;

	start_samples(&builder, profile);
	add_stack(&builder, 1, "main;parse", 50, 0);
	add_stack(&builder, 1, "main;parse;c_read", 30, 0);
	add_stack(&builder, 1, "main;reply;c_write", 20, 0);
	tree_builder_close(&builder);
}

static void a_filter_says_how_much_it_left_out_and_moved(void **state)
{
	add_samples(*state);
	ASSERT_NOTES(*state, "After --focus parse, 20.0% of the 100 samples is left out.\n", NULL,
		     .view.focus = SPECS("parse"));
	ASSERT_NOTES(*state, "none of the 100 samples is left out. Charging moved 50.0% ", NULL,
		     .view.charge = SPECS("libc"));
	ASSERT_NOTES(*state, "80.0% of the 100 samples is left out. Charging moved 20.0% ", NULL,
		     .view.hide = SPECS("parse"), .view.charge_system = true);
	ASSERT_NOTES(*state, "warning: --focus 'nope' matches no function", NULL,
		     .view.focus = SPECS("nope"));
}

static void a_profile_without_samples_says_why(void **state)
{
	struct profile *profile = *state;
	struct tree_builder builder;

	start_samples(&builder, profile);
	tree_builder_close(&builder);
	ASSERT_NOTES(profile, "`pmbpf sample --off-cpu` shows", "too short", 0);
	profile->elapsed_ns = 2000000;
	ASSERT_NOTES(profile, "No sample was taken: the run was too short", "--off-cpu", 0);
}

static void add_everything(struct profile *profile)
{
	struct profile_function *serve = add_selected(profile, "serve\033<b>", "serve", true);

	serve->tally.calls += ++serve->tally.open;
	add_selected(profile, "spare", "spare", false);
	add_samples(profile);
	*ARRAY_APPEND(profile->skipped, profile->skipped_count) =
		(struct profile_skipped){ alloc_string("tiny"), alloc_string(PROGRAM),
					  alloc_string("too brief") };
	profile->overhead = (struct profile_overhead){ .is_known = true, .probes_ns = 1000 };
	notes_add(&profile->warnings, "a grave\nmatter");
}

static void warnings_come_first_and_the_slowdown_last(void **state)
{
	add_everything(*state);

	char *text = notes_of(*state, (struct output_options){ 0 }), *at = text;
	const char *const starts[] = { "warning: a grave\\nmatter\n", "spare was",   "1 call open",
				       "--hot left out tiny",         "100 samples", "Estimated" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++, at = strchr(at, '\n') + 1)
		assert_memory_equal(at, starts[i], strlen(starts[i]));
	assert_string_equal(at, "");
	free(text);
}

static void drop_white_space(char *text)
{
	char *end = text;

	for (const char *at = text; *at; at++) {
		if (*at != ' ' && *at != '\n')
			*end++ = *at;
	}
	*end = '\0';
}

static void the_page_s_data_has_the_notes_that_end_the_table(void **state)
{
	struct output_options request = { .view = { .hide = SPECS("reply", "nope"),
						    .data = "sampled" } };
	struct text_buffer joined;

	add_everything(*state);

	char *table = show(*state, request);

	request.format = "html";

	char *page = show(*state, request);
	json_tokener *tokener = json_tokener_new();
	json_object *notes = json_tokener_parse_ex(
		tokener, strstr(page, "\"notes\":[") + strlen("\"notes\":"), -1);

	text_buffer_open(&joined);
	for (size_t i = 0; i < json_object_array_length(notes); i++)
		fputs(json_object_get_string(
			      json_object_object_get(json_object_array_get_idx(notes, i), "text")),
		      joined.stream);
	*strstr(table, "remark: ") = '\0';
	drop_white_space(text_buffer_close(&joined));
	drop_white_space(table);
	assert_string_equal(strstr(table, "warning:"), joined.text);
	json_object_put(notes);
	json_tokener_free(tokener);
	free(joined.text);
	free(page);
	free(table);
}

#define NOTES_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		NOTES_TEST(a_glob_s_uncalled_matches_are_named_only_while_they_are_few),
		NOTES_TEST(a_glob_is_named_only_if_none_of_its_matches_was_called),
		NOTES_TEST(a_namesake_is_told_by_its_module_or_its_file),
		NOTES_TEST(long_instantiations_of_one_template_stay_apart),
		NOTES_TEST(only_a_cause_with_evidence_is_given),
		NOTES_TEST(a_warning_gives_way_only_to_a_cause_that_says_the_same),
		NOTES_TEST(a_sampled_function_without_calls_was_running_already),
		NOTES_TEST(a_thousand_long_names_take_a_few_lines),
		NOTES_TEST(a_later_interval_does_not_repeat_the_names),
		NOTES_TEST(a_condition_that_no_call_met_explains_the_empty_report),
		NOTES_TEST(a_total_below_the_sum_of_the_calls_is_put_down_to_recursion),
		NOTES_TEST(a_filter_says_how_much_it_left_out_and_moved),
		NOTES_TEST(a_profile_without_samples_says_why),
		NOTES_TEST(warnings_come_first_and_the_slowdown_last),
		NOTES_TEST(the_page_s_data_has_the_notes_that_end_the_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
