#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>
#include <json-c/json_tokener.h>

#include "core/log.h"
#include "core/number.h"
#include "core/text.h"

static void assert_prints(void (*print)(FILE *, const char *), const char *text,
			  const char *expected)
{
	struct text_buffer buffer;

	print(text_buffer_open(&buffer), text);
	assert_string_equal(text_buffer_close(&buffer), expected);
	free(buffer.text);
}

static void ordinary_text_is_left_alone(void **state)
{
	const char *text = "std::vector<\"é\">::関数(a\\b) 🙂";

	(void)state;
	assert_prints(text_print, text, text);
}

static void control_characters_become_visible(void **state)
{
	(void)state;
	assert_prints(text_print, "a\033[2J\n\t\r\x7f", "a\\x1b[2J\\n\\t\\r\\x7f");
	assert_prints(text_print, "\xc2\x9b|\xe2\x80\xa8", "\\u009b|\\u2028");
	assert_prints(text_print, (char[]){ '\xe2', '\x80', '\xae', 0 }, "\\u202e");
	assert_prints(text_print_lines, "a\nb\a", "a\nb\\x07");
}

static void bytes_that_are_not_utf8_become_visible(void **state)
{
	(void)state;
	assert_prints(text_print, "\xff\x80", "\\xff\\x80");
	assert_prints(text_print, "\xc0\xaf", "\\xc0\\xaf");
	assert_prints(text_print, "\xed\xa0\x80", "\\xed\\xa0\\x80");
	assert_prints(text_print, "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80");
	assert_prints(text_print, "x\xe2\x82", "x\\xe2\\x82");
}

static void json_strings_escape_quotes_controls_and_stray_bytes(void **state)
{
	(void)state;
	assert_prints(text_print_json, "é\"\\\n\xff", "\"é\\\"\\\\\\u000a\\\\xff\"");
	assert_prints(text_print_json, NULL, "null");
}

static void any_bytes_make_a_json_string_that_shows_as_the_same_text(void **state)
{
	unsigned short seed[3] = { 1, 2, 3 };
	json_tokener *tokener = json_tokener_new();

	(void)state;
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
	for (int round = 0; round < 5000; round++) {
		struct text_buffer json;
		char text[24] = "";

		for (size_t i = 0; i + 1 < sizeof(text); i++)
			text[i] = (char)(1 + nrand48(seed) % 255);
		text_print_json(text_buffer_open(&json), text);

		json_object *parsed = json_tokener_parse_ex(tokener, text_buffer_close(&json), -1);
		char *shown = text_escape(text);

		assert_non_null(parsed);
		assert_prints(text_print, json_object_get_string(parsed), shown);
		json_object_put(parsed);
		free(shown);
		free(json.text);
	}
	json_tokener_free(tokener);
}

static void wide_characters_take_two_columns_and_are_never_split(void **state)
{
	(void)state;
	assert_int_equal(text_width("µs関数e\xcc\x81"), 7);
	assert_int_equal(text_head("a関数", 4), strlen("a関"));
	assert_string_equal(text_tail("関数a", 4), "数a");
}

static void a_message_keeps_its_newlines_but_no_escape_code(void **state)
{
	FILE *capture = tmpfile();
	int saved = dup(STDERR_FILENO);
	char line[64] = "";

	(void)state;
	dup2(fileno(capture), STDERR_FILENO);

	int error = log_error(ENOENT, "no %s\ntry this", "\033[31mfoo");

	dup2(saved, STDERR_FILENO);
	close(saved);
	assert_int_equal(error, -ENOENT);
	assert_true(pread(fileno(capture), line, sizeof(line) - 1, 0) > 0);
	assert_string_equal(line, "pmbpf: no \\x1b[31mfoo\ntry this\n");
	fclose(capture);
}

static void numbers_are_written_with_every_digit_that_matters(void **state)
{
	struct text_buffer buffer;
	FILE *out = text_buffer_open(&buffer);

	(void)state;
	number_print_u128(out, ~(unsigned __int128)0);
	fputc(' ', out);
	number_print_double(out, 0.1 + 0.2);
	fputc(' ', out);
	number_print_double(out, number_round(5130.30004));
	fputc(' ', out);
	number_print_double(out, number_round(1e-12));
	assert_string_equal(
		text_buffer_close(&buffer),
		"340282366920938463463374607431768211455 0.30000000000000004 5130.3 1e-12");
	free(buffer.text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ordinary_text_is_left_alone),
		cmocka_unit_test(control_characters_become_visible),
		cmocka_unit_test(bytes_that_are_not_utf8_become_visible),
		cmocka_unit_test(json_strings_escape_quotes_controls_and_stray_bytes),
		cmocka_unit_test(any_bytes_make_a_json_string_that_shows_as_the_same_text),
		cmocka_unit_test(wide_characters_take_two_columns_and_are_never_split),
		cmocka_unit_test(a_message_keeps_its_newlines_but_no_escape_code),
		cmocka_unit_test(numbers_are_written_with_every_digit_that_matters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
