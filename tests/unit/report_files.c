/* What an output asks of a run, what becomes of its dumps, and whose its file is. */
#include <errno.h>
#include <pty.h>
#include <sys/stat.h>

#include "scene.h"
#include "trees.h"

#define SOMEONE 54321

static int set_up(void **state)
{
	struct scene *scene = alloc_zeroed(1, sizeof(*scene));
	struct tree_builder builder;

	*scene = (struct scene){ .folder = "/tmp/pmbpf-test-XXXXXX" };
	scene->path = alloc_printf("%s/out.folded", mkdtemp(scene->folder));
	start_samples(&builder, &scene->profile);
	add_stack(&builder, 1, "main", 1000, 0);
	tree_builder_close(&builder);
	*state = scene;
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
	struct scene *scene = *state;
	struct output *output = open_output((struct output_options){ .path = scene->path });

	assert_int_equal(output_write(output, &scene->profile), 0);
	assert_file_is(scene->path, "main 1000\n");
	scene->profile.sampling.tree.paths[0].values[0] = 5;
	assert_int_equal(output_write(output, &scene->profile), 0);
	assert_file_is(scene->path, "main 5\n");
	output_close(output);
}

static void a_stream_gets_only_the_last_document(void **state)
{
	struct scene *scene = *state;
	FILE *stream = fopen(scene->path, "we");
	struct output *output =
		open_output((struct output_options){ .format = "folded", .fallback = stream });

	assert_int_equal(output_write(output, &scene->profile), 0);
	assert_file_is(scene->path, "");
	assert_int_equal(output_write_only(output, &scene->profile), 0);
	assert_file_is(scene->path, "main 1000\n");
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

static struct output_options for_someone(const struct scene *scene)
{
	if (geteuid() != 0) {
		print_message("only root can act for another user\n");
		skip();
	}
	return (struct output_options){
		.path = scene->path, .has_owner = true, .owner = SOMEONE, .group = SOMEONE
	};
}

static void assert_written_and_owned_by(const struct scene *scene, struct output_options options,
					uid_t owner)
{
	struct output *output = open_output(options);
	struct stat status;

	assert_int_equal(output_write(output, &scene->profile), 0);
	output_close(output);
	assert_file_is(scene->path, "main 1000\n");
	assert_int_equal(stat(scene->path, &status), 0);
	assert_int_equal(status.st_uid, owner);
	assert_int_equal(status.st_gid, owner);
}

static void a_new_file_is_the_user_s_whether_or_not_they_may_write_there(void **state)
{
	struct scene *scene = *state;
	struct output_options options = for_someone(scene);

	for (int may_write = 0; may_write < 2; may_write++) {
		assert_int_equal(chmod(scene->folder, may_write ? 0777 : 0700), 0);
		output_close(open_output(options));
		assert_int_equal(access(scene->path, F_OK), -1);
		assert_written_and_owned_by(scene, options, SOMEONE);
		assert_int_equal(unlink(scene->path), 0);
	}
	/* Root's own rights are back. */
	assert_written_and_owned_by(scene, (struct output_options){ .path = scene->path }, 0);
}

static void an_existing_file_keeps_its_owner(void **state)
{
	struct scene *scene = *state;
	struct output_options options = for_someone(scene);

	assert_written_and_owned_by(scene, (struct output_options){ .path = scene->path }, 0);
	assert_written_and_owned_by(scene, options, 0);
}

#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(a_file_of_one_document_holds_the_latest_dump),
		SCENE_TEST(a_stream_gets_only_the_last_document),
		SCENE_TEST(a_terminal_gets_no_binary),
		SCENE_TEST(a_run_records_only_what_its_report_needs),
		SCENE_TEST(a_new_file_is_the_user_s_whether_or_not_they_may_write_there),
		SCENE_TEST(an_existing_file_keeps_its_owner),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
