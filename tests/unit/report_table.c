#include <locale.h>
#include <wchar.h>

#include "core/shorten.h"
#include "report.h"
#include "report/view/figure.h"

#define EVERY_EVENT                                                                                \
	"cycles,instructions,cache-references,cache-misses,branch-instructions,branch-misses,"     \
	"bus-cycles,page-faults,major-faults,context-switches,cpu-migrations,tsc,cycles:k"

/* The C library is the judge of width: wcswidth() is negative for a control character. */
static void assert_fits_a_terminal(const char *table)
{
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));

	wchar_t *wide = alloc_zeroed(strlen(table) + 1, sizeof(*wide)), *rest;

	assert_int_not_equal(mbstowcs(wide, table, strlen(table)), (size_t)-1);
	for (wchar_t *line = wcstok(wide, L"\n", &rest); line; line = wcstok(NULL, L"\n", &rest)) {
		int width = wcswidth(line, wcslen(line));

		if (width < 0 || width > 100)
			fail_msg("a line takes %d columns in:\n%s", width, table);
	}
	setlocale(LC_CTYPE, "C");
	free(wide);
}

/* Frees the profile. */
static char *table_with(struct profile *profile, const char *columns)
{
	const struct view_options options = { .per_thread = true,
					      .width = USUAL_WIDTH,
					      .columns = columns };
	struct text_buffer table;

	format_table()->write(text_buffer_open(&table), profile, &options);
	assert_fits_a_terminal(text_buffer_close(&table));
	profile_free(profile);
	return table.text;
}

static char *table_of(struct profile *profile)
{
	return table_with(profile, NULL);
}

static void rows_begin_with_the_columns_of_libcycle(void **state)
{
	struct profile profile = make_profile("cycles,instructions,context-switches");
	struct profile_function *function = add_function(&profile, "brief");

	(void)state;
	ADD_CALL(&profile, &function->tally, 999, 999, 0, 3000, 1500, 0);
	add_function(&profile, "uncalled");
	function = add_function(&profile, "foo");
	function->file = alloc_string("/src/foo.c");
	ADD_CALL(&profile, &function->tally, 4000, 3000, 1000, 10000, 30000, 1);
	ADD_CALL(&profile, &function->tally, 6000, 4000, 2000, 20000, 30000, 2);

	char *table = table_of(&profile);

	assert_holds(
		table,
		"\ncycles calls cyc/call µs/call (sd) p99 max wall↓ ctx-sw instr IPC function\n"
		"30000 2 15000 5.000 (1.0) 5.94µs 6.00µs 10.0µs 3 30000 2.00 foo [foo.c]\n"
		"3000 1 3000! 0.999 (0) 999ns 999ns 999ns 0 1500 0.50 brief\n");
	assert_holds(table, "\nuncalled was not called.");
	assert_int_equal(count_matches(table, "uncalled"), 1);
	assert_lacks(table, "doctor");
	free(table);
}

static void without_cycles_ticks_are_headed_tsc_and_one_line_says_why(void **state)
{
	struct profile profile = make_profile("-cycles,-instructions,-cache-references,"
					      "-cache-misses,-branch-misses,tsc");

	(void)state;
	ADD_CALL(&profile, &add_function(&profile, "foo")->tally, 2000, [8] = 5000);

	char *table = table_of(&profile);

	assert_holds(table, "\ntsc calls tsc/call µs/call (sd) ");
	assert_holds(table, " function\n5000 1 5000 2.000 (0) ");
	assert_holds(table, "\nNo cycles: " NO_PMU "; see `pmbpf doctor`.");
	assert_holds(table, "no\ninstructions, cache-references, cache-misses, branch-misses.");
	assert_int_equal(count_matches(table, NO_PMU), 1);
	assert_int_equal(count_matches(table, "tsc is"), 1);
	assert_lacks(table, "IPC");
	free(table);
}

static void with_neither_cycles_nor_ticks_time_stands_alone(void **state)
{
	struct profile profile = make_profile("-cycles,-tsc");

	(void)state;
	ADD_CALL(&profile, &add_function(&profile, "foo")->tally, 250);

	char *table = table_of(&profile);

	assert_holds(table, "\ncalls µs/call (sd) ");
	assert_holds(table, " function\n1 0.250! (0) 250ns ");
	assert_lacks(table, "tsc is");
	free(table);
}

static void ratios_come_only_from_events_of_the_same_mode(void **state)
{
	struct profile mixed = make_profile("cycles,instructions:k,cache-misses,-cache-references");
	struct profile alike =
		make_profile("cycles:uk,instructions:ku,cache-misses:u,cache-references");

	(void)state;
	ADD_CALL(&mixed, &add_function(&mixed, "foo")->tally, 9, 1000, 0, 3000, 4500, 5, 40);
	ADD_CALL(&alike, &add_function(&alike, "foo")->tally, 9, 1000, 0, 3000, 4500, 5, 40);

	char *without = table_of(&mixed), *with = table_of(&alike);

	assert_lacks(without, "IPC");
	assert_lacks(without, "GHz");
	assert_lacks(without, "cache-miss ");
	assert_holds(without, "4500 4500 5 5 foo\n");
	assert_holds(with, "IPC GHz function\n");
	assert_holds(with, " 12.5% ");
	assert_holds(with, "1.50 3.00 foo\n");
	free(without);
	free(with);
}

static void calls_that_did_not_return_show_dashes_and_notes(void **state)
{
	struct profile profile = make_profile("tsc");
	struct tally *tally = &add_function(&profile, "serve")->tally;

	(void)state;
	*tally = (struct tally){ 10, 4, 1, 2, 3, .left_out = 4, .counters = tally->counters };

	char *table = table_of(&profile);

	assert_holds(table, "\n- 10 - - - - - - - - - - - - serve\n");
	assert_holds(table, "\n1 call unwound");
	assert_holds(table, "\n2 calls open (still running): 2 of serve.");
	assert_holds(table, "\n3 calls lost");
	assert_holds(table, "\n4 calls left out");
	assert_lacks(table, "incomplete");
	free(table);
}

static void figures_in_the_noise_are_flagged_and_share_one_hint(void **state)
{
	struct profile profile = make_profile("");

	(void)state;
	for (const char *const *name = (const char *[]){ "a", "b", "c", NULL }; *name; name++) {
		struct tally *tally = &add_function(&profile, *name)->tally;

		ADD_CALL(&profile, tally, **name == 'c' ? 5000 : 8);
		tally->counters[WALL].noise = 10;
		tally->counters[WALL].subtracted = 200;
	}

	char *table = table_with(&profile, "wall,calls,us/call,sd");

	assert_holds(table, "\n5.00µs 1 5.000 (0) c\n~8ns 1 ~0.008! (0) a\n");
	assert_holds(table, "~ within the noise");
	assert_holds(table, "cost more than the body of a and 1 more");
	assert_int_equal(count_matches(table, "cost more"), 1);
	free(table);
}

static void the_times_stay_in_one_block_when_every_one_is_flagged(void **state)
{
	struct profile profile = make_profile("");
	struct tally *tally = &add_function(&profile, "foo")->tally;

	(void)state;
	ADD_CALL(&profile, tally, 3000, 2000, 1000);
	for (size_t i = 0; i < profile.event_count; i++)
		tally->counters[i].noise = 5000;

	char *table = table_with(&profile, "wall,excl,on-cpu,off-cpu,min,p50,p90,p99,max");

	assert_holds(table, "\n~3.00µs ~3.00µs ~2.00µs ~1.00µs ~3.00µs ~3.00µs ~3.00µs ~3.00µs "
			    "~3.00µs foo\n");
	free(table);
}

static void threads_follow_their_function_busiest_first(void **state)
{
	struct profile profile = make_profile("");
	struct profile_function *function = add_function(&profile, "foo");

	(void)state;
	ADD_CALL(&profile, &function->tally, 9000);
	ADD_CALL(&profile, add_thread(&profile, function, 7), 2000);
	ADD_CALL(&profile, add_thread(&profile, function, 8), 7000);
	ADD_CALL(&profile, &add_function(&profile, "bar")->tally, 8000);

	char *table = table_with(&profile, "wall,calls,us/call,sd");

	assert_holds(table, " foo\n7.00µs 1 7.000 (0) tid 8 worker\n"
			    "2.00µs 1 2.000 (0) tid 7 worker\n8.00µs 1 8.000 (0) bar\n");
	free(table);
}

static void rows_of_the_same_name_are_told_apart(void **state)
{
	static const char *const functions[][3] = {
		{ "init", "/opt/prog", "a.c" },
		{ "init", "/lib/libz.so.1", "a.c" },
		{ "helper", "/opt/prog", "a.c" },
		{ "helper", "/opt/prog", "b.c" },
		{ "twin", "/opt/prog", NULL },
		{ "twin", "/opt/prog", NULL },
		{ "draw(a_rather_long_type_name const&, int)", "/opt/prog", NULL },
		{ "draw(a_rather_long_type_name const&, long)", "/opt/prog", NULL },
	};
	struct profile profile = make_profile("");

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		struct profile_function *function = add_function(&profile, functions[i][0]);

		free(function->module);
		function->module = alloc_string(functions[i][1]);
		function->file = alloc_string(functions[i][2]);
		function->vaddr = 0x1000 + i;
		ADD_CALL(&profile, &function->tally, 9000 - i);
	}

	char *table = table_of(&profile);

	assert_int_equal(count_matches(table, " init in prog"), 1);
	assert_int_equal(count_matches(table, " init in libz.so.1"), 1);
	assert_int_equal(count_matches(table, " helper [b.c]\n"), 1);
	assert_holds(table, "\n#2 twin in /opt/prog at 0x1005\n");
	assert_holds(table, " draw(..int)\n");
	assert_holds(table, " draw(..long)\n");
	assert_lacks(table, "#3");
	free(table);
}

static void assert_shortens(const char *name, size_t columns, const char *expected)
{
	char *shortened = shorten_name(name, columns);

	assert_string_equal(shortened, expected);
	free(shortened);
}

static void long_names_lose_their_least_telling_parts_first(void **state)
{
	const char *method = "std::vector<int, std::allocator<int> >::push_back(int const&)";

	(void)state;
	assert_shortens(method, 61, method);
	assert_shortens(method, 40, "std::vector<..>::push_back(int const&)");
	assert_shortens(method, 30, "std::vector<..>::push_back(..)");
	assert_shortens(method, 20, "..push_back(..)");
	assert_shortens("ostream& operator<< <char>(ostream&, char)", 24, "..operator<< <..>(..)");
	assert_shortens("Less::operator()(Item const&) const", 28, "Less::operator()(..) const");
	assert_shortens("<Foo<Bar, Baz> as Debug>::fmt", 24, "<Foo<..> as Debug>::fmt");
	assert_shortens("example.com/a/server.(*Mux).Serve", 22, "..server.(*Mux).Serve");
	assert_shortens("_json.cpython-311-x86_64-linux-gnu.so+0x4c40", 40, "_json+0x4c40");
	assert_shortens("sqlite3_column_database_name16", 16, "sqlite3.._name16");
	assert_shortens("Tree::erase(Node*) [clone .isra.0]", 20, "Tree::erase(..)");
}

static void figures_round_into_the_next_unit_and_never_down_to_zero(void **state)
{
	(void)state;
	assert_string_equal(figure_count(0).text, "0");
	assert_string_equal(figure_count(1e-9).text, "<0.001");
	assert_string_equal(figure_count(200002).text, "200002");
	assert_string_equal(figure_count(999999.7).text, "1.00M");
	assert_string_equal(figure_count((double)UINT64_MAX).text, "18.4E");
	assert_string_equal(figure_calls(9999999999).text, "9999999999");
	assert_string_equal(figure_calls(1000000000000).text, "1.00T");
	assert_string_equal(figure_duration(999600).text, "1.00ms");
	assert_string_equal(figure_duration(3600e9).text, "3600s");
}

static char *random_text(unsigned short seed[3])
{
	static const char *const parts[] = {
		"a", "name_", "::", "<",       ">",  "(",    ")",
		" ", "/",     "関", "\033[2J", "\n", "\xff", "`",
	};
	struct text_buffer text;

	text_buffer_open(&text);
	for (long left = nrand48(seed) % (1 << nrand48(seed) % 8); left > 0; left--)
		fputs(parts[(size_t)nrand48(seed) % ARRAY_SIZE(parts)], text.stream);
	return text_buffer_close(&text);
}

static void add_random_function(struct profile *profile, unsigned short seed[3])
{
	struct profile_function *function = add_function(profile, NULL);
	uint64_t values[24];

	function->name = random_text(seed);
	function->file = random_text(seed);
	for (int call = 0; call < 2; call++) {
		for (size_t i = 0; i < ARRAY_SIZE(values); i++)
			values[i] = (uint64_t)nrand48(seed) << 32 >> nrand48(seed) % 64;
		add_call(profile, &function->tally, values);
	}
	for (size_t i = 0; i < profile->event_count; i++)
		function->tally.counters[i].noise = nrand48(seed) % 2 ? 1e19 : 0;
	function->tally.calls = function->tally.lost = values[0];
}

static void every_event_is_shown_in_100_columns_whatever_the_numbers_and_names(void **state)
{
	unsigned short seed[3] = { 4, 5, 6 };

	(void)state;
	for (int round = 0; round < 100; round++) {
		struct profile profile = make_profile(EVERY_EVENT);
		char *warning = random_text(seed);

		*ARRAY_APPEND(profile.command, profile.command_count) = random_text(seed);
		notes_add(&profile.warnings, "%s", warning);
		for (int i = 0; i < 8; i++)
			add_random_function(&profile, seed);

		char *table = table_of(&profile);

		assert_holds(table, "bus-cycles");
		assert_holds(table, "cpu-migrations");
		assert_holds(table, "cycles:k");
		assert_holds(table, "branch-miss ");
		free(table);
		free(warning);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_begin_with_the_columns_of_libcycle),
		cmocka_unit_test(without_cycles_ticks_are_headed_tsc_and_one_line_says_why),
		cmocka_unit_test(with_neither_cycles_nor_ticks_time_stands_alone),
		cmocka_unit_test(ratios_come_only_from_events_of_the_same_mode),
		cmocka_unit_test(calls_that_did_not_return_show_dashes_and_notes),
		cmocka_unit_test(figures_in_the_noise_are_flagged_and_share_one_hint),
		cmocka_unit_test(the_times_stay_in_one_block_when_every_one_is_flagged),
		cmocka_unit_test(threads_follow_their_function_busiest_first),
		cmocka_unit_test(rows_of_the_same_name_are_told_apart),
		cmocka_unit_test(long_names_lose_their_least_telling_parts_first),
		cmocka_unit_test(figures_round_into_the_next_unit_and_never_down_to_zero),
		cmocka_unit_test(
			every_event_is_shown_in_100_columns_whatever_the_numbers_and_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
