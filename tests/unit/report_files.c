/* What an output asks of a run, what becomes of its dumps, and whose its file is. */
#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "core/rights.h"
#include "output_fixture.h"
#include "trees.h"

#define SOMEONE 54321

static int set_up(void **state)
{
	struct fixture *fixture = alloc_zeroed(1, sizeof(*fixture));
	struct tree_builder builder;

	*fixture = (struct fixture){ .folder = "/tmp/pmbpf-test-XXXXXX" };
	fixture->path = alloc_printf("%s/out.folded", mkdtemp(fixture->folder));
	start_samples(&builder, &fixture->profile);
	add_stack(&builder, 1, "main", 1000, 0);
	tree_builder_close(&builder);
	*state = fixture;
	return 0;
}

static void assert_file_is(const char *path, const char *expected)
{
	char *text = read_file(path);

	assert_string_equal(text, expected);
	free(text);
}

static void a_file_of_one_document_holds_the_latest_dump(void **state)
{
	struct fixture *fixture = *state;
	struct output *output = open_output((struct output_options){ .path = fixture->path });

	assert_int_equal(output_write(output, &fixture->profile), 0);
	assert_file_is(fixture->path, "main 1000\n");
	fixture->profile.sampling.tree.paths[0].values[0] = 5;
	assert_int_equal(output_write(output, &fixture->profile), 0);
	assert_file_is(fixture->path, "main 5\n");
	output_close(output);
}

static void a_stream_gets_only_the_last_document(void **state)
{
	struct fixture *fixture = *state;
	FILE *stream = fopen(fixture->path, "we");
	struct output *output =
		open_output((struct output_options){ .format = "folded", .fallback = stream });

	assert_int_equal(output_write(output, &fixture->profile), 0);
	assert_file_is(fixture->path, "");
	assert_int_equal(output_write_only(output, &fixture->profile), 0);
	assert_file_is(fixture->path, "main 1000\n");
	output_close(output);
	fclose(stream);
}

static void a_terminal_gets_no_binary(void **state)
{
	struct messages messages;
	struct output *output;
	int screen, terminal;

	(void)state;
	assert_int_equal(openpty(&screen, &terminal, NULL, NULL, NULL), 0);

	struct output_options options = { .format = "pprof", .fallback = fdopen(terminal, "w") };

	messages_start(&messages);

	int error = output_open(&options, &output);

	assert_holds(messages_stop(&messages), "write it with -o run.pprof");
	assert_int_equal(error, -EINVAL);
	fclose(options.fallback);
	close(screen);
}

static void a_run_records_only_what_its_report_needs(void **state)
{
	const struct {
		struct output_options options;
		bool paths, threads;
	} cases[] = {
		{ { .view.slowest = 3, .view.histogram = "" }, false, false },
		{ { .format = "csv", .per_thread = true }, false, true },
		{ { .view.view = "top-down", .view.data = "sampled" }, false, false },
		{ { .view.view = "bottom-up" }, true, false },
		{ { .view.by = "module" }, true, false },
		{ { .view.by = "process" }, true, true },
		{ { .format = "csv", .view.charge_system = true }, true, false },
		{ { .format = "json" }, true, false },
		{ { .format = "html" }, true, false },
		{ { .format = "pprof" }, true, false },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct output_options options = cases[i].options;

		options.path = "/dev/null";

		struct output *output = open_output(options);

		assert_int_equal(output_needs_paths(output), cases[i].paths);
		assert_int_equal(output_needs_threads(output), cases[i].threads);
		output_close(output);
	}
}

static void needs_root(void)
{
	if (geteuid() != 0) {
		print_message("only root can act for another user\n");
		skip();
	}
}

static void put_text(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	fputs(text, file);
	fclose(file);
}

static struct stat status_of(const char *path)
{
	struct stat status;

	assert_int_equal(lstat(path, &status), 0);
	return status;
}

static int write_to(const char *path, const struct fixture *fixture)
{
	struct output_options options = { .path = path, .format = "folded" };
	struct messages messages;
	struct output *output;

	messages_start(&messages);

	int error = output_open(&options, &output);

	if (!error)
		error = output_write_only(output, &fixture->profile);
	output_close(output);
	messages_stop(&messages);
	return error;
}

static int write_as_someone(const struct fixture *fixture)
{
	assert_int_equal(rights_set_invoker(&(struct account){ .user = SOMEONE, .group = SOMEONE }),
			 0);

	int error = write_to(fixture->path, fixture);

	rights_set_invoker(NULL);
	return error;
}

static void a_new_file_is_the_user_s_and_made_only_where_they_may_write(void **state)
{
	struct fixture *fixture = *state;

	needs_root();
	assert_int_equal(chmod(fixture->folder, 0775), 0);
	assert_int_equal(write_as_someone(fixture), -EACCES);
	assert_int_equal(access(fixture->path, F_OK), -1);
	assert_int_equal(chmod(fixture->folder, 0777), 0);
	assert_int_equal(write_as_someone(fixture), 0);
	assert_int_equal(status_of(fixture->path).st_uid, SOMEONE);
	assert_int_equal(status_of(fixture->path).st_gid, SOMEONE);
	assert_int_equal(geteuid(), 0);
}

static void a_file_that_the_user_may_write_but_not_replace_is_written_in_place(void **state)
{
	static const mode_t folder_modes[] = { 0755, 0777 };
	struct fixture *fixture = *state;

	needs_root();
	for (size_t i = 0; i < ARRAY_SIZE(folder_modes); i++) {
		put_text(fixture->path, "an older report, which is longer\n");
		assert_int_equal(
			chmod(fixture->folder, folder_modes[i]) | chmod(fixture->path, 0666), 0);
		assert_int_equal(write_as_someone(fixture), 0);
		assert_file_is(fixture->path, "main 1000\n");
		assert_int_equal(status_of(fixture->path).st_uid, 0);
	}
}

static void a_replaced_file_keeps_its_attributes_and_its_readers_the_old_report(void **state)
{
	struct fixture *fixture = *state;
	char value[8] = "";

	needs_root();
	put_text(fixture->path, "old\n");
	assert_int_equal(chown(fixture->path, SOMEONE, SOMEONE + 1) | chmod(fixture->path, 0640),
			 0);

	bool has_attribute = setxattr(fixture->path, "user.build", "7", 1, 0) == 0;
	int reader = open(fixture->path, O_RDONLY | O_CLOEXEC);

	assert_int_equal(write_to(fixture->path, fixture), 0);
	assert_file_is(fixture->path, "main 1000\n");
	assert_int_equal(status_of(fixture->path).st_mode, S_IFREG | 0640);
	assert_int_equal(status_of(fixture->path).st_uid, SOMEONE);
	assert_int_equal(status_of(fixture->path).st_gid, SOMEONE + 1);
	assert_true(!has_attribute || getxattr(fixture->path, "user.build", value, 1) == 1);
	assert_int_equal(read(reader, value, sizeof(value) - 1), 4);
	assert_string_equal(value, "old\n");
	close(reader);
}

static void links_and_descriptors_lead_to_the_new_report(void **state)
{
	struct fixture *fixture = *state;
	char *other = alloc_printf("%s/other", fixture->folder), name[32];

	put_text(fixture->path, "old\n");
	assert_int_equal(symlink("out.folded", other), 0);
	assert_int_equal(write_to(other, fixture), 0);
	assert_true(S_ISLNK(status_of(other).st_mode));
	assert_file_is(fixture->path, "main 1000\n");

	put_text(fixture->path, "old\n");
	assert_int_equal(unlink(other), 0);
	assert_int_equal(link(fixture->path, other), 0);
	assert_int_equal(write_to(other, fixture), 0);
	assert_file_is(fixture->path, "main 1000\n");

	put_text(fixture->path, "old\n");
	assert_int_equal(unlink(other), 0);

	int fd = open(fixture->path, O_RDONLY | O_CLOEXEC);

	snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
	assert_int_equal(write_to(name, fixture), 0);
	assert_file_is(name, "main 1000\n");
	close(fd);
	free(other);
}

/* The end of the test finds the folder empty, so no temporary file is left either. */
static void a_report_that_does_not_fit_leaves_the_old_one(void **state)
{
	struct fixture *fixture = *state;
	char *other = alloc_printf("%s/other", fixture->folder);
	struct rlimit limit;

	getrlimit(RLIMIT_FSIZE, &limit);
	signal(SIGXFSZ, SIG_IGN);
	put_text(fixture->path, "old\n");
	for (int has_link = 0; has_link < 2; has_link++) {
		assert_true(!has_link || link(fixture->path, other) == 0);
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 6, limit.rlim_max });

		int error = write_to(fixture->path, fixture);

		setrlimit(RLIMIT_FSIZE, &limit);
		assert_int_equal(error, -EFBIG);
		assert_file_is(fixture->path, "old\n");
	}
	unlink(other);
	free(other);
}

static void a_file_that_is_removed_or_emptied_starts_again_with_its_header(void **state)
{
	struct fixture *fixture = *state;
	struct output *output =
		open_output((struct output_options){ .path = fixture->path, .format = "csv" });

	assert_int_equal(output_write(output, &fixture->profile), 0);

	char *first = read_file(fixture->path);

	assert_int_equal(unlink(fixture->path), 0);
	assert_int_equal(output_write(output, &fixture->profile), 0);
	assert_file_is(fixture->path, first);
	assert_int_equal(truncate(fixture->path, 0), 0);
	assert_int_equal(output_write(output, &fixture->profile), 0);
	assert_file_is(fixture->path, first);
	output_close(output);
	free(first);
}

#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(a_file_of_one_document_holds_the_latest_dump),
		SCENE_TEST(a_stream_gets_only_the_last_document),
		SCENE_TEST(a_terminal_gets_no_binary),
		SCENE_TEST(a_run_records_only_what_its_report_needs),
		SCENE_TEST(a_new_file_is_the_user_s_and_made_only_where_they_may_write),
		SCENE_TEST(a_file_that_the_user_may_write_but_not_replace_is_written_in_place),
		SCENE_TEST(a_replaced_file_keeps_its_attributes_and_its_readers_the_old_report),
		SCENE_TEST(links_and_descriptors_lead_to_the_new_report),
		SCENE_TEST(a_report_that_does_not_fit_leaves_the_old_one),
		SCENE_TEST(a_file_that_is_removed_or_emptied_starts_again_with_its_header),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
