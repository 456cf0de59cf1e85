#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "output_fixture.h"
#include "report.h"
#include "report/output.h"

static int set_up(void **state)
{
	struct fixture *fixture = alloc_zeroed(1, sizeof(*fixture));

	*fixture =
		(struct fixture){ .folder = "/tmp/pmbpf-test-XXXXXX", .profile = make_profile("") };
	fixture->path = alloc_printf("%s/out.json", mkdtemp(fixture->folder));
	ADD_CALL(&fixture->profile, &add_function(&fixture->profile, "foo")->tally, 5000);
	*state = fixture;
	return 0;
}

static void write_once(struct output_options options, const struct profile *profile)
{
	struct output *output = open_output(options);

	assert_int_equal(output_write(output, profile), 0);
	output_close(output);
}

static void assert_fails(struct output_options options, const struct profile *profile, int error,
			 const char *message)
{
	struct messages messages;
	struct output *output;

	messages_start(&messages);

	int result = output_open(&options, &output);

	if (!result && profile)
		result = output_write(output, profile);
	output_close(output);
	assert_holds(messages_stop(&messages), message);
	assert_int_equal(result, error);
}

/* Dumps after 1 s and 2 s and at the end: one call of 5 µs, then two of 7 µs. */
static char *run_with_intervals(struct fixture *fixture, const char *format)
{
	struct output *output =
		open_output((struct output_options){ .path = fixture->path, .format = format });
	struct profile *profile = &fixture->profile;

	profile->final = false;
	profile->elapsed_ns = 1000000000;
	notes_add(&profile->warnings, "early");
	assert_int_equal(output_write(output, profile), 0);
	ADD_CALL(profile, &profile->functions[0].tally, 7000);
	ADD_CALL(profile, &profile->functions[0].tally, 7000);
	profile->elapsed_ns = 2000000000;
	notes_add(&profile->warnings, "late");
	assert_int_equal(output_write(output, profile), 0);
	profile->final = true;
	assert_int_equal(output_write(output, profile), 0);
	output_close(output);
	return read_file(fixture->path);
}

static void tables_show_each_interval_and_then_the_whole_run(void **state)
{
	char *text = run_with_intervals(*state, "table");
	const char *second = strstr(text, "interval from 1.000s to 2.000s\n");
	const char *whole = strstr(text, "whole run, 2.00s\n");

	assert_true(second && whole > second);
	assert_holds(text, "interval from 0.000s to 1.000s\n");
	assert_true(strstr(text, " 5.000 ") < second);
	assert_holds(text, "function\n1 5.000 (0) 5.00µs ");
	assert_holds(second, "function\n2 7.000 (0) ");
	assert_holds(whole, "function\n3 6.333 ");
	assert_holds(text, "foo\n\nwarning: late\n\n");
	assert_int_equal(count_matches(text, "warning: early"), 2);
	free(text);
}

static void json_dumps_are_cumulative_lines(void **state)
{
	char *text = run_with_intervals(*state, NULL);

	assert_int_equal(count_matches(text, "\n"), 3);
	assert_int_equal(count_matches(text, "\"calls\":3,"), 2);
	assert_int_equal(count_matches(text, "\"final\":true"), 1);
	free(text);
}

static void csv_dumps_are_cumulative_under_one_header(void **state)
{
	char *text = run_with_intervals(*state, "csv");

	assert_int_equal(count_matches(text, "\r\n"), 4);
	assert_holds(text, "left_out,wall-ns.total,wall-ns.self,wall-ns.mean,");
	assert_holds(text,
		     "\r\n1000000000,false,foo,/opt/prog,,,,,,1,1,0,0,0,0,0,5000,5000,5000,0,");
	assert_holds(text, "\r\n2000000000,false,foo,/opt/prog,,,,,,3,3,0,0,0,0,0,19000,");
	assert_holds(text, "\r\n2000000000,true,foo,");
	free(text);
}

static void csv_names_stay_text_and_missing_figures_stay_empty(void **state)
{
	struct profile profile = make_profile("-cycles");

	(void)state;
	add_function(&profile, "=SUM(\"a\",1)\n");
	ADD_CALL(&profile, &add_function(&profile, "-[View draw]")->tally, 1, 1, 1, 1);
	profile.functions[1].tally.counters[OFF_CPU].noise = 2;

	char *text = render("csv", &profile);

	assert_holds(text, ",\"'=SUM(\"\"a\"\",1)\\n\",/opt/prog,,,,,,0,0,0,0,0,0,0,,,");
	assert_holds(text, ",'-[View draw],");
	assert_holds(text, ",true,,,,,,,,,,,false,1,,,,,\r\n");
	free(text);
	profile_free(&profile);
}

static void a_bad_format_or_view_is_refused_before_any_file_is_made(void **state)
{
	struct fixture *fixture = *state;

	assert_fails((struct output_options){ .path = fixture->path, .format = "xml" }, NULL,
		     -EINVAL, "unknown format 'xml'; choose one of: table, json, csv");
	assert_fails((struct output_options){ .path = fixture->path, .view.view = "up" }, NULL,
		     -EINVAL, "--view takes");
	assert_int_equal(access(fixture->path, F_OK), -1);
}

static void a_place_that_cannot_be_written_is_refused_up_front(void **state)
{
	struct fixture *fixture = *state;

	assert_fails((struct output_options){ .path = "/no-such/out" }, NULL, -ENOENT,
		     "cannot write the report to /no-such/out");
	assert_fails((struct output_options){ .path = fixture->folder }, NULL, -EISDIR,
		     "directory");
}

static void an_existing_file_is_kept_until_there_is_a_report(void **state)
{
	struct fixture *fixture = *state;
	struct output_options options = { .path = fixture->path };
	struct stat status;

	write_once(options, &fixture->profile);
	assert_int_equal(truncate(fixture->path, 100000), 0);
	output_close(open_output(options));
	assert_int_equal(stat(fixture->path, &status), 0);
	assert_int_equal(status.st_size, 100000);
	write_once(options, &fixture->profile);
	assert_int_equal(stat(fixture->path, &status), 0);
	assert_in_range(status.st_size, 1, 5000);
}

static void a_new_file_is_hidden_from_the_target_and_removed_if_unused(void **state)
{
	struct fixture *fixture = *state;
	int next_fd = dup(STDERR_FILENO);

	close(next_fd);

	struct output *output = open_output((struct output_options){ .path = fixture->path });

	assert_int_equal(fcntl(next_fd, F_GETFD), FD_CLOEXEC);
	output_close(output);
	assert_int_equal(access(fixture->path, F_OK), -1);
}

static void a_fifo_and_the_null_device_take_a_report(void **state)
{
	struct fixture *fixture = *state;
	char start[18] = "";

	assert_int_equal(mkfifo(fixture->path, 0600), 0);

	int reader = open(fixture->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	write_once((struct output_options){ .path = fixture->path }, &fixture->profile);
	assert_true(read(reader, start, sizeof(start) - 1) > 0);
	assert_string_equal(start, "{\"format\":\"pmbpf\"");
	close(reader);
	write_once((struct output_options){ .path = "/dev/null" }, &fixture->profile);
}

static void a_standard_stream_named_by_path_keeps_what_the_target_wrote(void **state)
{
	struct fixture *fixture = *state;
	struct messages messages;

	messages_start(&messages);
	fputs("from the target\n", stderr);
	write_once((struct output_options){ .path = "/dev/stderr" }, &fixture->profile);
	assert_holds(messages_stop(&messages), "from the target\n./prog (pid 42)");
}

static void a_full_disk_and_a_closed_pipe_are_errors(void **state)
{
	struct fixture *fixture = *state;
	int ends[2];

	assert_fails((struct output_options){ .path = "/dev/full" }, &fixture->profile, -ENOSPC,
		     "No space left");
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	close(ends[0]);

	FILE *stream = fdopen(ends[1], "w");

	assert_fails((struct output_options){ .fallback = stream }, &fixture->profile, -EPIPE,
		     "Broken pipe");
	fclose(stream);
}

static void a_report_reaches_an_unbuffered_stream_in_one_write(void **state)
{
	struct fixture *fixture = *state;
	char *expected = render("table", &fixture->profile);
	char packet[4096] = "";
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);

	FILE *stream = fdopen(ends[1], "w");

	assert_int_equal(setvbuf(stream, NULL, _IONBF, 0), 0);
	write_once((struct output_options){ .fallback = stream }, &fixture->profile);
	assert_true(read(ends[0], packet, sizeof(packet) - 1) > 0);
	assert_string_equal(packet, expected);
	fclose(stream);
	close(ends[0]);
	free(expected);
}

static bool is_coloured_on_a_terminal(const struct profile *profile)
{
	int screen, terminal;
	char first;

	assert_int_equal(openpty(&screen, &terminal, NULL, NULL, NULL), 0);

	FILE *stream = fdopen(terminal, "w");

	write_once((struct output_options){ .fallback = stream }, profile);
	assert_int_equal(read(screen, &first, 1), 1);
	fclose(stream);
	close(screen);
	return first == '\033';
}

static void a_terminal_gets_colour_unless_the_user_declines(void **state)
{
	struct fixture *fixture = *state;

	setenv("TERM", "xterm", 1);
	unsetenv("NO_COLOR");
	assert_true(is_coloured_on_a_terminal(&fixture->profile));
	setenv("NO_COLOR", "1", 1);
	assert_false(is_coloured_on_a_terminal(&fixture->profile));
}

static bool shows_warnings(struct output_options options)
{
	struct output *output = open_output(options);
	bool shows = output_shows_warnings(output);

	output_close(output);
	return shows;
}

static void warnings_count_as_shown_only_where_the_user_reads_them(void **state)
{
	struct fixture *fixture = *state;

	assert_true(shows_warnings((struct output_options){ .fallback = stderr }));
	assert_true(shows_warnings((struct output_options){ .path = "-" }));
	assert_false(shows_warnings((struct output_options){ .path = "-", .format = "json" }));
	assert_false(
		shows_warnings((struct output_options){ .fallback = stderr, .format = "csv" }));
	assert_false(shows_warnings(
		(struct output_options){ .path = fixture->path, .format = "table" }));
}

#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(tables_show_each_interval_and_then_the_whole_run),
		SCENE_TEST(json_dumps_are_cumulative_lines),
		SCENE_TEST(csv_dumps_are_cumulative_under_one_header),
		SCENE_TEST(csv_names_stay_text_and_missing_figures_stay_empty),
		SCENE_TEST(a_bad_format_or_view_is_refused_before_any_file_is_made),
		SCENE_TEST(a_place_that_cannot_be_written_is_refused_up_front),
		SCENE_TEST(an_existing_file_is_kept_until_there_is_a_report),
		SCENE_TEST(a_new_file_is_hidden_from_the_target_and_removed_if_unused),
		SCENE_TEST(a_fifo_and_the_null_device_take_a_report),
		SCENE_TEST(a_standard_stream_named_by_path_keeps_what_the_target_wrote),
		SCENE_TEST(a_full_disk_and_a_closed_pipe_are_errors),
		SCENE_TEST(a_report_reaches_an_unbuffered_stream_in_one_write),
		SCENE_TEST(a_terminal_gets_colour_unless_the_user_declines),
		SCENE_TEST(warnings_count_as_shown_only_where_the_user_reads_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
