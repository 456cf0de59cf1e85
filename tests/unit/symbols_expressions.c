/* The parsers of values, conditions, spans and USDT arguments, apart from any running program. */
#include "evaluate.h"

#include <fnmatch.h>

#include "symbols/names/span.h"
#include "symbols/values/usdt_argument.h"

static void each_mistake_is_refused_with_its_place_and_a_remedy(void **state)
{
	static const struct {
		enum value_use use;
		const char *text, *message;
	} mistakes[] = {
		{ USE_KEY, "", "at its end: write arg0" },
		{ USE_KEY, "arg0 + 1", "at '+ 1': there is no arithmetic" },
		{ USE_KEY, "arg0,arg1", "a key is one value" },
		{ USE_KEY, "arg0 > 1", "belongs to --where" },
		{ USE_KEY, "string(arg0)", "at 'string(arg0)': the only functions" },
		{ USE_KEY, "(int)arg0", "no casts" },
		{ USE_KEY, "(char *)arg0", "no casts" },
		{ USE_KEY, "str(arg0", "a ) is missing" },
		{ USE_KEY, "int(log2(arg0))", "log2() goes around" },
		{ USE_KEY, "log2(str(arg0))", "str() goes around" },
		{ USE_KEY, "str(int(arg0))", "no pointer" },
		{ USE_KEY, "str(arg0, 256)", "1 to 255" },
		{ USE_SHOW, "c->", "a member's name" },
		{ USE_SHOW, "a[i]", "at 'i]': an index" },
		{ USE_SHOW, "******************p", "too deeply" },
		{ USE_WHERE, "arg0 = 1", "at '= 1': write ==" },
		{ USE_WHERE, "arg0", "put the condition in quotes" },
		{ USE_WHERE, "arg0 == ", "a number or a text" },
		{ USE_WHERE, "arg0 > 1 && arg1 > 1", "a --where of its own" },
		{ USE_WHERE, "str(arg0) == \"a\" || arg1 > 1", "there is no \"or\"" },
		{ USE_WHERE, "str(arg0) == \"a", "closing quote" },
		{ USE_WHERE, "str(arg0) =~ a", "no regular expressions" },
		{ USE_WHERE, "str(arg0) < a", "no order" },
		{ USE_WHERE, "arg0 ~ a*", "write str()" },
		{ USE_WHERE, "arg0 == \"GET\"", "write str()" },
		{ USE_WHERE, "arg0 > 1.5", "whole number" },
		{ USE_WHERE, "arg0 > 18446744073709551616", "at most 64 bits" },
		{ USE_WHERE, "arg0 > -9223372036854775809", "at most 64 bits" },
		{ USE_WHERE, "s ~ ????????????????????????????????????????????????????????????????",
		  "at most 63" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
		int saved = start_logging();
		int error = value_option_parse(&(struct value_option){ 0 }, mistakes[i].use,
					       mistakes[i].text);

		assert_contains(logged(saved), mistakes[i].message);
		assert_int_not_equal(error, 0);
	}
}

static void literals_are_read_as_in_c(void **state)
{
	static const struct {
		const char *text;
		int64_t number;
	} numbers[] = { { "x==12", 12 },         { " x >= 0x1F ", 31 },
			{ "x<-1", -1 },          { "x != 0644", 0644 },
			{ "x==0b101", 5 },       { "x == 10UL", 10 },
			{ "x == '\\n'", '\n' },  { "x == '5'", '5' },
			{ "p->x>'\\xff'", 255 }, { "x>-9223372036854775808", INT64_MIN } };
	struct value_option option;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		assert_int_equal(value_option_parse(&option, USE_WHERE, numbers[i].text), 0);
		assert_true(option.predicate.is_number);
		assert_int_equal(option.predicate.number, numbers[i].number);
		value_option_free(&option);
	}
	assert_int_equal(value_option_parse(&option, USE_WHERE, "s == \" a\\\"\\0&&\\\\\" "), 0);
	assert_int_equal(option.predicate.length, 7);
	assert_memory_equal(option.predicate.text, " a\"\0&&\\", 7);
	value_option_free(&option);
}

static void a_glob_matches_what_fnmatch_does(void **state)
{
	static const char *const items[] = { "a",    "b",    "*",   "*",           "?",    "[ab]",
					     "[!a]", "[]a]", "\\*", "[[:digit:]]", "[0-b]" };
	unsigned short seed[3] = { 1, 2, 3 };
	size_t matched = 0;

	for (int round = 0; round < 500; round++) {
		char condition[OUTPUT_BYTES] = "s ~ ", *glob = condition + strlen(condition);
		struct value_option option;

		for (long left = 1 + nrand48(seed) % 5; left; left--)
			add_to(condition, "%s", items[nrand48(seed) % ARRAY_SIZE(items)]);
		assert_int_equal(value_option_parse(&option, USE_WHERE, condition), 0);
		for (int i = 0; i < 40; i++) {
			char text[8] = "";

			for (long length = nrand48(seed) % 7; length--;)
				text[length] = "aab*]1\xe9"[nrand48(seed) % 7];

			bool matches = glob_matches(option.predicate.glob, text, strlen(text));

			if (matches != (fnmatch(glob, text, 0) == 0))
				fail_msg("'%s' and '%s'", glob, text);
			matched += matches;
		}
		value_option_free(&option);
	}
	assert_in_range(matched, 1000, 19000);
}

static void a_span_is_split_at_the_comma_that_is_in_no_name(void **state)
{
	static const char *const spans[][2] = {
		{ "f(int, char)", "map<int, long>::at%return" },
		{ "A::operator<", "A::operator>" },
		{ "A::operator,", "libc:free" },
		{ "libx:usdt:a:b-c", "usdt:/lib/libx.so:a:d" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(spans); i++) {
		struct specs *specs = specs_new();
		char *text = alloc_printf("%s, %s", spans[i][0], spans[i][1]);

		assert_int_equal(specs_add_span(specs, text), 0);
		assert_string_equal(specs->spans->ends[0].text, spans[i][0]);
		assert_string_equal(specs->spans->ends[1].text, spans[i][1]);
		specs_free(specs);
		free(text);
	}
}

/* Each word holds its own address, so a value tells where it was read. */
static bool read_address(uint64_t address, void *bytes, size_t size)
{
	memcpy(bytes, &address, size);
	return true;
}

/* Register N holds 0x1000 * (N + 1) + 0x8f0, the load bias is 0x100000, and `table` is at 0x5010.
 */
static void check_operands(const char *cpu, const char *arguments, const char *expected)
{
	struct machine machine = { .load_bias = 0x100000, .read = read_address };
	struct usdt_argument argument;
	static char got[OUTPUT_BYTES];

	sh("echo '.data; .skip 16; .type table, %%object; table: .skip 64' | clang "
	   "--target=%s-linux-gnu "
	   "-x assembler - -shared -nostdlib -fuse-ld=lld -Wl,-Tdata=0x5000 -o operands",
	   cpu);

	struct image *image = open_image("operands");

	for (size_t i = 0; i < ARRAY_SIZE(machine.registers); i++)
		machine.registers[i] = 0x1000 * (i + 1) + 0x8f0;
	for (*got = '\0'; usdt_next_argument(&arguments, &argument);) {
		struct value_path path;
		__u64 number = 0;

		if (!usdt_argument_path(image, &argument, &path))
			add_to(got, "no ");
		else if (follow(&machine, &path, &number) == VALUE_IS_NUMBER && (int64_t)number < 0)
			add_to(got, "-%llx ", -number);
		else
			add_to(got, "%llx ", number);
	}
	assert_string_equal(got, expected);
	image_close(image);
}

static void every_form_of_a_usdt_argument_is_read_or_refused(void **state)
{
	need("clang");
	check_operands("x86_64",
		       "8@%rax %rdi -1@%cl 1@%cl 1@%bh 2@%r9w -4@%r15d -4@$-5 1@$-1 8@-16(%rbp) "
		       "8@(%rax,%rcx,8) 8@8(,%rdx,2) 8@table(%rip) 8@8+table(%rip) 8@table+8(%rip) "
		       "8f@%xmm0 8@%fs:16 8@absent(%rip) 16@%rax 8@(%rax,%rcx,3)",
		       "18f0 88f0 -10 f0 48 a8f0 108f0 -5 ff 68e0 16070 71e8 105010 105018 105018 "
		       "no no no no no ");
	check_operands(
		"aarch64",
		"8@x0 -1@x1 4@w30 8@sp -4@-5 8@#7 8@xzr 8@[sp, 16] 8@[x1] -2@[x29, #-8] "
		"8@[x0, x1] 8@[x0, x1, lsl 3] 8@[x2, #:lo12:table+8] 8f@d0 8@[x0, w1, sxtw 2]",
		"18f0 -10 1f8f0 208f0 -5 7 0 20900 28f0 -1718 41e0 16070 3908 no no ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_mistake_is_refused_with_its_place_and_a_remedy),
		cmocka_unit_test(literals_are_read_as_in_c),
		cmocka_unit_test(a_glob_matches_what_fnmatch_does),
		cmocka_unit_test(a_span_is_split_at_the_comma_that_is_in_no_name),
		cmocka_unit_test(every_form_of_a_usdt_argument_is_read_or_refused),
	};

	return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
