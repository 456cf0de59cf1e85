#include "profile/pairing.h"
#include "report.h"

/* A row is "name;module", or "name;module;file". */
static struct profile profile_of(const char *const *rows)
{
	struct profile profile = make_profile("");

	for (; *rows; rows++) {
		char *copy = alloc_string(*rows), *rest = copy;
		struct profile_function *function = add_function(&profile, strsep(&rest, ";"));

		free(function->module);
		function->module = alloc_string(strsep(&rest, ";"));
		function->file = alloc_string(rest);
		free(copy);
	}
	return profile;
}

#define ROWS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* `expected` has each pair as its name, and the indexes of its rows: "foo 0=12" for two new ones.
 */
static void assert_pairs(const char *const *old_rows, const char *const *new_rows,
			 const char *expected)
{
	struct profile old = profile_of(old_rows), new = profile_of(new_rows);
	const struct profile *profiles[] = { &old, &new };
	struct text_buffer seen;
	size_t count;
	struct pair *pairs = pairs_find(profiles, &count);

	text_buffer_open(&seen);
	for (size_t i = 0; i < count; i++) {
		fprintf(seen.stream, "%s%s", i ? ", " : "", pair_latest(&pairs[i])->name);
		for (enum side side = 0; side < SIDE_COUNT; side++) {
			fputc(side == SIDE_OLD ? ' ' : '=', seen.stream);
			for (size_t j = 0; j < pairs[i].sides[side].row_count; j++)
				fprintf(seen.stream, "%td",
					pairs[i].sides[side].rows[j] - profiles[side]->functions);
		}
	}
	assert_string_equal(text_buffer_close(&seen), expected);
	free(seen.text);
	pairs_free(pairs, count);
	profile_free(&old);
	profile_free(&new);
}

static void clones_and_hashes_are_the_function_of_the_source(void **state)
{
	(void)state;
	assert_pairs(ROWS("foo.isra.0;/a/p"), ROWS("foo;/b/p", "foo.constprop.3.isra.1;/b/p"),
		     "foo 0=01");
	assert_pairs(ROWS("f(int) [clone .isra.0];p"), ROWS("f(int);p"), "f(int) 0=0");
	assert_pairs(ROWS("a::f::h0123456789abcdef;p"), ROWS("a::f::hfedcba9876543210;p"),
		     "a::f 0=0");
}

static void a_piece_is_no_second_call_but_may_stand_for_its_function(void **state)
{
	(void)state;
	assert_pairs(ROWS("f;p", "f.part.0;p"), ROWS("f.part.3;p", "f;p"), "f 0=1, f 1=0");
	assert_pairs(ROWS("f;p"), ROWS("f.part.0;p"), "f 0=0");
}

static void overloads_and_dotted_names_stay_apart(void **state)
{
	(void)state;
	assert_pairs(ROWS("f(int);p", "f(long);p"), ROWS("f(long);p", "f(char);p"),
		     "f(char) =1, f(int) 0=, f(long) 1=0");
	assert_pairs(ROWS("main.init.0;p;m.go", "main.clone;p;m.go"), ROWS("main.init.1;p;m.go"),
		     "main.clone 1=, main.init.0 0=, main.init.1 =0");
	assert_pairs(ROWS("libz.so.1+0x10;z"), ROWS("libz.so.1+0x20;z"),
		     "libz.so.1+0x10 0=, libz.so.1+0x20 =0");
}

static void namesakes_pair_by_file_in_a_moved_tree_and_a_renamed_program(void **state)
{
	(void)state;
	assert_pairs(ROWS("f;/x/old;/x/net/util.c", "f;/x/old;/x/db/util.c", "f;/x/old;/x/main.c"),
		     ROWS("f;/y/new;/y/db/util.c", "f;/y/new;/y/main.c", "f;/y/new;/y/net/util.c"),
		     "f 1=0, f 2=1, f 0=2");
}

static void namesakes_pair_by_module_whatever_its_version(void **state)
{
	(void)state;
	assert_pairs(ROWS("f;/l/liba.so.1.2", "f;/l/libb-2.31.so", "f;/bin/old"),
		     ROWS("f;/bin/new", "f;/m/libb-2.36.so", "f;/m/liba.so.2"),
		     "f 2=0, f 0=2, f 1=1");
}

static void namesakes_that_nothing_tells_apart_are_not_guessed_at(void **state)
{
	(void)state;
	assert_pairs(ROWS("f;p;a.c", "f;p;b.c"), ROWS("f;p;c.c"), "f 0=, f 1=, f =0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(clones_and_hashes_are_the_function_of_the_source),
		cmocka_unit_test(a_piece_is_no_second_call_but_may_stand_for_its_function),
		cmocka_unit_test(overloads_and_dotted_names_stay_apart),
		cmocka_unit_test(namesakes_pair_by_file_in_a_moved_tree_and_a_renamed_program),
		cmocka_unit_test(namesakes_pair_by_module_whatever_its_version),
		cmocka_unit_test(namesakes_that_nothing_tells_apart_are_not_guessed_at),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
