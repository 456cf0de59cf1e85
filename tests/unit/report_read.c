#include <errno.h>
#include <glob.h>
#include <json-c/json.h>

#include "profile/read.h"
#include "report.h"

static const char contract_example[] =
	"{\"format\": \"pmbpf\", \"version\": 1, \"final\": true, \"elapsed_ns\": 81234567,\n"
	" \"target\": {\"command\": [\"./binary\"], \"pid\": 4242, \"exit_status\": 0},\n"
	" \"events\": {\"wall-ns\": {\"measured\": true},\n"
	"  \"cycles\": {\"measured\": false, \"reason\": \"" NO_PMU "\"}},\n"
	" \"functions\": [\n"
	"  {\"name\": \"foo\", \"module\": \"/opt/binary\", \"file\": \"foo.c\", \"line\": 12,\n"
	"   \"calls\": 1000, \"returned\": 998, \"unwound\": 1, \"open\": 1, \"lost\": 0,\n"
	"   \"counters\": {\"cycles\": null, \"wall-ns\": {\"total\": 5120000, \"self\": 4100000,\n"
	"    \"mean\": 5130.3, \"stddev\": 210.4, \"min\": 4800, \"max\": 9100,\n"
	"    \"p50\": 5100, \"p90\": 5400, \"p99\": 6900}}}],\n"
	" \"warnings\": []}\n";

static int read_bytes(const char *bytes, size_t length, struct profile *profile,
		      struct messages *messages)
{
	FILE *in = fmemopen((void *)bytes, length, "r");

	messages_start(messages);

	int error = profile_read_stream(in, "saved", profile);

	messages_stop(messages);
	fclose(in);
	return error;
}

/* Frees `text`. An empty `message` means that nothing may be said. */
static void assert_reads_as_fixture(char *text, const char *message)
{
	struct messages messages;
	struct profile profile;

	assert_int_equal(profile_read(FIXTURE, &profile), 0);

	char *fixture = render("json", &profile);

	profile_free(&profile);
	assert_int_equal(read_bytes(text, strlen(text), &profile, &messages), 0);

	char *saved_again = render("json", &profile);

	assert_string_equal(saved_again, fixture);
	assert_holds(messages.text, message);
	assert_int_equal(*messages.text != '\0', *message != '\0');
	profile_free(&profile);
	free(saved_again);
	free(fixture);
	free(text);
}

static void assert_refused(const char *text, const char *message)
{
	struct messages messages;
	struct profile profile;

	assert_true(read_bytes(text, strlen(text), &profile, &messages) < 0);
	assert_holds(messages.text, message);
	assert_int_equal(count_matches(messages.text, "\n"), 1);
	assert_null(profile.functions);
}

static void assert_path_refused(const char *path, int error, const char *message)
{
	struct messages messages;
	struct profile profile;

	messages_start(&messages);

	int result = profile_read(path, &profile);

	assert_holds(messages_stop(&messages), message);
	assert_int_equal(result, error);
}

static char *replace(const char *text, const char *old, const char *new)
{
	struct text_buffer result;

	assert_non_null(strstr(text, old));
	text_buffer_open(&result);
	for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
		fprintf(result.stream, "%.*s%s", (int)(at - text), text, new);
	fputs(text, result.stream);
	return text_buffer_close(&result);
}

/* Later releases add fields. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the fixture */
static void assert_contains(json_object *whole, json_object *part)
{
	assert_int_equal(json_object_get_type(whole), json_object_get_type(part));
	if (json_object_is_type(part, json_type_object)) {
		json_object_object_foreach(part, key, value)
		{
			json_object *found;

			assert_true(json_object_object_get_ex(whole, key, &found));
			assert_contains(found, value);
		}
	} else if (json_object_is_type(part, json_type_array)) {
		assert_int_equal(json_object_array_length(whole), json_object_array_length(part));
		for (size_t i = 0; i < json_object_array_length(part); i++)
			assert_contains(json_object_array_get_idx(whole, i),
					json_object_array_get_idx(part, i));
	} else if (!json_object_equal(whole, part)) {
		fail_msg("%s became %s", json_object_to_json_string(part),
			 json_object_to_json_string(whole));
	}
}

static void every_field_of_each_fixture_is_saved_again(void **state)
{
	glob_t fixtures;

	(void)state;
	assert_int_equal(glob("tests/fixtures/profile-v1*.json", 0, NULL, &fixtures), 0);
	for (size_t i = 0; i < fixtures.gl_pathc; i++) {
		struct profile profile;

		assert_int_equal(profile_read(fixtures.gl_pathv[i], &profile), 0);

		char *text = read_file(fixtures.gl_pathv[i]), *saved = render("json", &profile);
		json_object *before = json_tokener_parse(text), *after = json_tokener_parse(saved);

		assert_non_null(before);
		assert_contains(after, before);
		json_object_put(before);
		json_object_put(after);
		free(text);
		free(saved);
		profile_free(&profile);
	}
	globfree(&fixtures);
}

static void every_view_survives_saving_with_extreme_figures_and_names(void **state)
{
	struct profile profile = make_profile("-cycles,page-faults"), reread;
	struct profile_function *function = add_function(&profile, "a\"]}\\\n\xff関");
	struct messages messages;

	(void)state;
	function->vaddr = UINT64_MAX;
	ADD_CALL(&profile, &function->tally, UINT64_MAX - 9, 3600000000001, 1, 0, 7);
	ADD_CALL(&profile, &function->tally, 9, 3600000000003);
	function->tally.counters[CPU].noise = 1.0 / 3;
	function->tally.left_out = 1;
	ADD_CALL(&profile, add_thread(&profile, function, 7), 9);

	char *saved = render("json", &profile);

	assert_int_equal(count_matches(saved, "\n"), 1);
	assert_holds(saved, "\"pid\":42,\"exit_status\":null");
	assert_holds(saved, "\"file\":null,\"line\":null");
	assert_int_equal(read_bytes(saved, strlen(saved), &reread, &messages), 0);
	for (const char *const *view = (const char *[]){ "json", "csv", "table", NULL }; *view;
	     view++) {
		char *before = render(*view, &profile), *after = render(*view, &reread);

		assert_string_equal(after, before);
		free(before);
		free(after);
	}
	free(saved);
	profile_free(&profile);
	profile_free(&reread);
}

static void pretty_printing_crlf_and_a_byte_order_mark_change_nothing(void **state)
{
	char *fixture = read_file(FIXTURE);
	json_object *root = json_tokener_parse(fixture);
	char *pretty = replace(json_object_to_json_string_ext(root, JSON_C_TO_STRING_PRETTY), "\n",
			       "\r\n");

	(void)state;
	assert_reads_as_fixture(alloc_printf("\xef\xbb\xbf%s\r\n%s", pretty, pretty), "");
	assert_reads_as_fixture(alloc_printf("\xef\xbb\xbf%s\xef\xbb\xbf%s", fixture, fixture), "");
	json_object_put(root);
	free(pretty);
	free(fixture);
}

static void unknown_fields_are_ignored_wherever_they_are(void **state)
{
	char *fixture = read_file(FIXTURE);
	char *inner = replace(fixture, "\"calls\"", "\"new\":{\"functions\":[1]},\"calls\"");

	(void)state;
	assert_reads_as_fixture(
		replace(inner, "\"warnings\"", "\"x\":\"functions\",\"y\":[\"]\"],\"warnings\""),
		"");
	free(inner);
	free(fixture);
}

static void the_last_dump_is_the_profile(void **state)
{
	char *fixture = read_file(FIXTURE);

	(void)state;
	assert_reads_as_fixture(alloc_printf("%s%s\n", contract_example, fixture), "");
	free(fixture);
}

static void a_file_cut_anywhere_in_its_last_line_opens_at_the_line_before(void **state)
{
	char *fixture = read_file(FIXTURE);
	char *next = replace(contract_example, "\n", "");

	(void)state;
	for (int length = 1; next[length]; length += 3)
		assert_reads_as_fixture(alloc_printf("%s%.*s", fixture, length, next),
					"warning: saved is cut off");
	free(next);
	free(fixture);
}

static void a_profile_with_only_the_basic_fields_shows_its_own_figures(void **state)
{
	struct messages messages;
	struct profile profile;

	(void)state;
	assert_int_equal(
		read_bytes(contract_example, strlen(contract_example), &profile, &messages), 0);

	char *table = render("table", &profile), *json = render("json", &profile);

	assert_holds(table,
		     "\n1000 5.130 (0.21) 4.80µs 5.10µs 5.40µs 6.90µs 9.10µs 5.12ms 6.3% 4.10ms "
		     "foo [foo.c]\n");
	assert_lacks(table, "CPU");
	assert_holds(json,
		     "\"mean\":5130.3,\"stddev\":210.4,\"min\":4800,\"max\":9100,\"p50\":5100");
	free(table);
	free(json);
	profile_free(&profile);
}

static void a_newer_version_is_refused_whatever_else_changed(void **state)
{
	(void)state;
	assert_refused("{\"format\":\"pmbpf\",\"version\":2,\"events\":7}", "a version 2 profile");
}

static void other_kinds_of_file_are_refused(void **state)
{
	(void)state;
	assert_refused("\177ELF\2\1", "not a pmbpf profile");
	assert_refused("elapsed_ns,final\r\n", "not a pmbpf profile");
	assert_refused("[1]", "not a pmbpf profile");
	assert_refused("{\"name\":\"pmbpf\"}", "not a pmbpf profile");
	assert_refused("{\"a\":1}\n{\"a\":2}\n", "not a pmbpf profile");
	assert_refused(" \n", "is empty");
	assert_refused("{\"format\":\"pmbpf\",\"ver", "cut off before the end of its first");
	assert_path_refused("/dev/zero", -EINVAL, "not a pmbpf profile");
	assert_path_refused("/dev/null", -EINVAL, "is empty");
	assert_path_refused("tests", -EISDIR, "is a folder");
	assert_path_refused("tests/no-such.json", -ENOENT, "cannot open tests/no-such.json");
}

static void a_damaged_profile_is_refused_with_the_field_at_fault(void **state)
{
	static const char *const damage[][3] = {
		{ "\"calls\": 1000", "\"calls\": -1", "\"calls\" of function 1" },
		{ "\"calls\": 1000", "\"calls\": \"many\"", "\"calls\" of function 1" },
		{ "\"name\"", "\"nome\"", "\"name\" of function 1" },
		{ "\"min\"", "\"mon\"", "\"min\" of function 1" },
		{ "\"p50\"", "\"histogram\": [[9, 1, 1]], \"p50\"", "\"histogram\"" },
		{ "\"functions\"", "\"rows\"", "\"functions\" is missing" },
		{ "\"events\"", "\"things\"", "\"events\" is missing" },
		{ "\"line\":", "\"line\"", "not valid JSON" },
		{ "\"final\":", "\"final\"", "not valid JSON" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(damage); i++) {
		char *text = replace(contract_example, damage[i][0], damage[i][1]);

		assert_refused(text, damage[i][2]);
		free(text);
	}
}

static void a_broken_tree_is_refused_with_the_path_at_fault(void **state)
{
	static const char *const damage[][2] = {
		{ "[1,0,0,1]", "path 1 of \"sampling\" has a parent that does not come before it" },
		{ "[2,0,0,1],[1,0,0,1]", "has a parent that does not" },
		{ "[4294967295,0,0,1]", "has a parent that does not" },
		{ "[0,4294967296,0,1]", "names a frame that is not there" },
		{ "[0,0,2,1]", "names a task that is not there" },
		{ "[0,0,1,1]", "in another task than its parent" },
		{ "[0,0,0]", "lacks a value" },
		{ "[0,null,0,1]", "other than counts" },
		{ "[0,0,0,-1]", "other than counts" },
		{ "[0,0,0,9223372036854775807]", "past 2^63" },
		{ "[0,0,0,1e300]", "past 2^63" },
		{ "7", "\"paths\" is missing or wrong" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(damage); i++) {
		char *text = alloc_printf(
			"{\"format\":\"pmbpf\",\"version\":1,\"events\":{},\"sampling\":{\"tree\":"
			"{\"paths\":[[null,0,0,1],%s],\"metrics\":[\"samples\"],\"tasks\":[{},{}],"
			"\"frames\":[{\"name\":\"f\",\"module\":\"m\"}]},\"event\":\"cycles\"},"
			"\"functions\":[]}",
			damage[i][0]);

		assert_refused(text, damage[i][1]);
		free(text);
	}
}

static void a_small_file_that_would_take_gigabytes_is_refused(void **state)
{
	struct text_buffer text;

	(void)state;
	fputs("{\"format\":\"pmbpf\",\"functions\":[{\"x\":[", text_buffer_open(&text));
	for (int i = 0; i < 3000000; i++)
		fputs("{},", text.stream);
	assert_refused(text_buffer_close(&text), "more than 2 GiB to read");
	free(text.text);
}

static void a_file_past_the_size_limit_is_refused_unread(void **state)
{
	FILE *sparse = tmpfile();
	char *path = alloc_printf("/proc/self/fd/%d", fileno(sparse));

	(void)state;
	assert_int_equal(ftruncate(fileno(sparse), (2LL << 30) + 1), 0);
	assert_path_refused(path, -EFBIG, "larger than the 2 GiB");
	free(path);
	fclose(sparse);
}

/* From the address sanitizer, whose header gcc does not install. */
size_t heap_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");

struct repeater {
	size_t lines_left;
	size_t first_heap_bytes, last_heap_bytes;
};

static ssize_t repeat_example(void *cookie, char *buffer, size_t size)
{
	struct repeater *repeater = cookie;
	const size_t length = sizeof(contract_example) - 1;

	if (!repeater->lines_left || size < length)
		return 0;
	repeater->lines_left--;
	repeater->last_heap_bytes = heap_bytes();
	if (!repeater->first_heap_bytes)
		repeater->first_heap_bytes = repeater->last_heap_bytes;
	memcpy(buffer, contract_example, length);
	return (ssize_t)length;
}

static void memory_does_not_grow_with_the_number_of_dumps(void **state)
{
	struct repeater repeater = { .lines_left = 20000 };
	FILE *in = fopencookie(&repeater, "r", (cookie_io_functions_t){ .read = repeat_example });
	struct profile profile;

	(void)state;
	assert_int_equal(profile_read_stream(in, "saved", &profile), 0);
	assert_int_equal(repeater.lines_left, 0);
	assert_true(repeater.last_heap_bytes < repeater.first_heap_bytes + (1 << 20));
	profile_free(&profile);
	fclose(in);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_field_of_each_fixture_is_saved_again),
		cmocka_unit_test(every_view_survives_saving_with_extreme_figures_and_names),
		cmocka_unit_test(pretty_printing_crlf_and_a_byte_order_mark_change_nothing),
		cmocka_unit_test(unknown_fields_are_ignored_wherever_they_are),
		cmocka_unit_test(the_last_dump_is_the_profile),
		cmocka_unit_test(a_file_cut_anywhere_in_its_last_line_opens_at_the_line_before),
		cmocka_unit_test(a_profile_with_only_the_basic_fields_shows_its_own_figures),
		cmocka_unit_test(a_newer_version_is_refused_whatever_else_changed),
		cmocka_unit_test(other_kinds_of_file_are_refused),
		cmocka_unit_test(a_damaged_profile_is_refused_with_the_field_at_fault),
		cmocka_unit_test(a_broken_tree_is_refused_with_the_path_at_fault),
		cmocka_unit_test(a_small_file_that_would_take_gigabytes_is_refused),
		cmocka_unit_test(a_file_past_the_size_limit_is_refused_unread),
		cmocka_unit_test(memory_does_not_grow_with_the_number_of_dumps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
