/* Debug files, and the source lines in them. */
#include "symbols.h"
#include "symbols/elf/bytes.h"

#define BY_BUILD_ID(format)                                                                        \
	"readelf -n prog | sed -n 's|.*Build ID: \\(..\\)\\(.*\\)|" format "|p' | xargs "          \
	"install -D prog.debug"

static int build(void **state)
{
	if (enter_scratch_folder(state) != 0)
		return -1;
	return system(BUILD_NAMES " -Wl,--build-id -o prog && objcopy --only-keep-debug prog "
				  "prog.debug && strip -o bare prog");
}

static void assert_source(const char *path, const char *reference, const char *function)
{
	struct image *image = open_image(path);
	char *file;
	int line;

	assert_true(image_source(image, address_of(reference, function), &file, &line));
	assert_string_equal(basename(file), "names.c");
	assert_int_equal(line, strtol(sh("grep -n 'long %s(long x)$' $FIXTURES/names.c", function),
				      NULL, 10));
	free(file);
	image_close(image);
}

static void a_function_has_the_line_of_its_definition(void **state)
{
	struct image *bare = open_image("bare");
	char *file;

	assert_source("prog", "prog", "step");
	assert_source("prog", "prog", "sift");
	sh(BUILD_NAMES " -gdwarf-4 -gz -flto -rdynamic -o other");
	assert_source("other", "other", "step");
	assert_false(image_source(bare, address_of("prog", "step"), &file, &(int){ 0 }));
	image_close(bare);
}

static void clangs_debug_information_gives_the_same(void **state)
{
	need("clang");
	sh("cd $FIXTURES && clang -w -g -gdwarf-5 -o $SCRATCH/other names.c twin.c");
	assert_source("other", "other", "step");
	assert_contains(ask("other", "folded")->said, "first_host");
}

static void a_debug_link_is_followed_beside_the_file_and_below_it(void **state)
{
	sh("mkdir -p linked/.debug && cp prog.debug linked && "
	   "objcopy --add-gnu-debuglink=prog.debug bare linked/prog");
	selects_as_in("linked/prog", "step", "prog", "step");
	sh("mv linked/prog.debug linked/.debug");
	selects_as_in("linked/prog", "step", "prog", "step");
	assert_source("linked/prog", "prog", "step");
}

static void a_debug_file_of_another_build_is_ignored(void **state)
{
	static const char *const ids[] = { "none", "sha1" };

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		sh(BUILD_NAMES " -Wl,--build-id=%s -o old.debug && "
			       "objcopy -S --add-gnu-debuglink=old.debug old.debug old",
		   ids[i]);
		selects_as_in("old", "step", "old.debug", "step");
		sh(BUILD_NAMES " -O1 -Wl,--build-id=%s -o old.debug", ids[i]);
		assert_contains(ask("old", "step")->said, "is stripped");
	}
}

static void a_fifo_in_place_of_a_debug_file_blocks_nothing(void **state)
{
	sh("mkdir fifo && mkfifo fifo/prog.debug && "
	   "objcopy --add-gnu-debuglink=prog.debug bare fifo/prog");
	assert_contains(ask("fifo/prog", "step")->said, "is stripped");
}

static size_t count_in_root(const char *root)
{
	int root_fd = open(root, O_PATH);
	struct image *image;
	char *why;

	assert_int_equal(image_open(open("bare", O_RDONLY), "/bin/bare", root_fd, &image, &why), 0);
	close(root_fd);
	return outcome_of(one_spec("step"), image)->count;
}

static void a_build_id_is_looked_up_inside_the_targets_root(void **state)
{
	sh(BY_BUILD_ID("root/store/.build-id/\\1/\\2.debug"));
	sh("mkdir -p root/usr/lib && ln -s /store root/usr/lib/debug");
	assert_int_equal(count_in_root("root"), 1);
	sh("ln -sfn $SCRATCH/root/store root/usr/lib/debug");
	assert_int_equal(count_in_root("root"), 0);
}

static void mini_debug_info_gives_names(void **state)
{
	need("xz");
	sh("objcopy -S -K step prog.debug mini && xz mini && "
	   "objcopy --add-section .gnu_debugdata=mini.xz bare with-mini");
	selects_as_in("with-mini", "step", "prog", "step");
}

static void a_server_is_asked_only_for_a_name_that_is_missing(void **state)
{
	char value[256];

	need("debuginfod-find");
	sh(BY_BUILD_ID("server/buildid/\\1\\2/debuginfo"));
	snprintf(value, sizeof(value), "%s/cache", getenv("SCRATCH"));
	setenv("DEBUGINFOD_CACHE_PATH", value, 1);
	snprintf(value, sizeof(value), "file://%s/server", getenv("SCRATCH"));
	setenv("DEBUGINFOD_URLS", value, 1);
	ask("bare", "puts");
	ask("bare", "libother:step");
	assert_int_not_equal(access("cache", F_OK), 0);
	selects_as_in("bare", "step", "prog", "step");
	assert_contains(ask("bare", "folded")->said, "first_host");
	unsetenv("DEBUGINFOD_URLS");
}

static void what_dwz_moved_to_a_shared_file_is_found_there(void **state)
{
	need("dwz");
	sh("mkdir -p dwz/.debug && cd dwz/.debug && cp ../../prog.debug a.debug && cp a.debug "
	   "b.debug && dwz -m shared.debug -r a.debug b.debug && objcopy "
	   "--add-gnu-debuglink=a.debug ../../bare ../prog");
	assert_source("dwz/prog", "prog", "step");
	assert_contains(ask("dwz/prog", "folded")->said, "first_host");
	sh("rm dwz/.debug/shared.debug && mkfifo dwz/.debug/shared.debug");
	selects_as_in("dwz/prog", "step", "prog", "step");
}

/* Each way in which a file changes in place, as a command that takes it as $F. */
static const char *const damages[] = {
	": >$F",
	"truncate -s 5000 $F",
	"tr -c x x <$F >junk && cat junk >$F",
	"tr 'a-y\\0' b-zz <$F >junk && touch -r $F junk && sleep 0.02 && cp -p junk $F",
};

static void link_through_dwz(void)
{
	sh("rm -rf own && mkdir own && cd own && cp ../prog.debug a.debug && cp a.debug b.debug && "
	   "dwz -m shared.debug -r a.debug b.debug && "
	   "objcopy --add-gnu-debuglink=a.debug ../bare prog");
}

static void a_debug_file_that_changes_keeps_its_names_and_gives_no_false_source(void **state)
{
	static const char *const files[] = { "a.debug", "shared.debug" };
	uint64_t step = address_of("prog", "step"), sift = address_of("prog", "sift");
	char *file;
	int line;

	need("dwz");
	for (size_t i = 0; i < ARRAY_SIZE(files) * ARRAY_SIZE(damages); i++) {
		link_through_dwz();

		struct image *image = open_image("own/prog");

		assert_true(image_source(image, step, &file, &line));
		free(file);
		sh("F=own/%s; %s", files[i % 2], damages[i / 2]);
		assert_false(image_source(image, sift, &file, &line));
		assert_true(image_is_intact(image));
		assert_string_equal(outcome_of(one_spec("step"), image)->addresses,
				    addresses_of("prog", "step"));
	}
}

static void a_module_that_changes_can_still_be_asked_and_matches_nothing(void **state)
{
	uint64_t step = address_of("prog", "step");
	struct extent extent;
	size_t size;
	char *file;

	for (size_t i = 0; i < ARRAY_SIZE(damages); i++) {
		sh("cp prog victim");

		struct image *image = open_image("victim");

		assert_non_null(image_find(image, "step", NULL));
		sh("F=victim; %s", damages[i]);
		(void)*(const volatile uint8_t *)image_bytes(image, step).data;
		image_extent_at(image, step, &extent);
		image_slots(image, &size);
		assert_false(image_source(image, step, &file, &(int){ 0 }));
		assert_false(image_is_intact(image));
		assert_int_equal(outcome_of(one_spec("*"), image)->count, 0);
	}
}

static void a_module_that_is_only_renamed_or_deleted_is_intact(void **state)
{
	sh("cp prog victim");

	struct image *image = open_image("victim");

	sh("sleep 0.02 && chmod 700 victim && mv victim moved && rm moved");
	assert_true(image_is_intact(image));
	image_close(image);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_has_the_line_of_its_definition),
		cmocka_unit_test(clangs_debug_information_gives_the_same),
		cmocka_unit_test(a_debug_link_is_followed_beside_the_file_and_below_it),
		cmocka_unit_test(a_debug_file_of_another_build_is_ignored),
		cmocka_unit_test(a_fifo_in_place_of_a_debug_file_blocks_nothing),
		cmocka_unit_test(a_build_id_is_looked_up_inside_the_targets_root),
		cmocka_unit_test(mini_debug_info_gives_names),
		cmocka_unit_test(a_server_is_asked_only_for_a_name_that_is_missing),
		cmocka_unit_test(what_dwz_moved_to_a_shared_file_is_found_there),
		cmocka_unit_test(
			a_debug_file_that_changes_keeps_its_names_and_gives_no_false_source),
		cmocka_unit_test(a_module_that_changes_can_still_be_asked_and_matches_nothing),
		cmocka_unit_test(a_module_that_is_only_renamed_or_deleted_is_intact),
	};

	return cmocka_run_group_tests(tests, build, remove_scratch_folder);
}
