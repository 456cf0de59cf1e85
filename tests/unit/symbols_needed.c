/* The libraries of a program, against what the dynamic loader itself finds. */
#include "symbols.h"
#include "symbols/elf/needed.h"

#define LIBRARY "gcc -shared -fPIC $FIXTURES/library.c "
#define PROGRAM "gcc $FIXTURES/library.c -DNAME=main -DNEXT=a -La -la -Wl,-rpath-link,b "

static int build(void **state)
{
	if (enter_scratch_folder(state) != 0)
		return -1;
	unsetenv("LD_LIBRARY_PATH");
	return system("mkdir a b other bin && " LIBRARY "-DNAME=b -o b/libb.so.1 && "
		      "ln -s libb.so.1 b/libb.so && " LIBRARY
		      "-DNAME=a -DNEXT=b -Lb -lb -o a/liba.so && cp a/liba.so other");
}

/* Returns the paths, a line each. ldd itself would take $ORIGIN from a link, so run the program. */
static const char *agrees_with_loader(const char *path)
{
	static char paths[OUTPUT_BYTES];
	struct image *program = open_image(path), **libraries;
	size_t count;

	paths[0] = '\0';
	needed_open(program, &libraries, &count);
	for (size_t i = 0; i < count; i++) {
		if (i > 0)
			add_to(paths, "%s\n", image_info(libraries[i])->path);
		else
			assert_contains(image_info(libraries[i])->path, "/ld-");
		image_close(libraries[i]);
	}
	free(libraries);
	image_close(program);
	assert_string_equal(paths, sh("LD_TRACE_LOADED_OBJECTS=1 %s | grep -v ld-linux | "
				      "grep -o '[^[:space:]]*/[^ ]*' | xargs realpath",
				      path));
	return paths;
}

static void system_libraries_are_found_in_load_order(void **state)
{
	assert_contains(agrees_with_loader("/bin/ls"), "libc.so");
}

static void an_rpath_serves_indirect_needs_and_a_runpath_does_not(void **state)
{
	sh(PROGRAM "-o rpath -Wl,--disable-new-dtags,-rpath,'$ORIGIN/a:${ORIGIN}/b'");
	assert_contains(agrees_with_loader("./rpath"), "b/libb.so.1");
	sh(PROGRAM "-o runpath -Wl,--enable-new-dtags,-rpath,'$ORIGIN/a:$ORIGIN/b'");
	assert_null(strstr(agrees_with_loader("./runpath"), "libb"));
}

static void the_library_path_comes_after_an_rpath_and_before_a_runpath(void **state)
{
	sh(PROGRAM "-o rpath -Wl,--disable-new-dtags,-rpath,'$ORIGIN/a'");
	sh(PROGRAM "-o runpath -Wl,--enable-new-dtags,-rpath,'$ORIGIN/a'");
	setenv("LD_LIBRARY_PATH", "missing;other:b", 1);
	assert_contains(agrees_with_loader("./rpath"), "a/liba.so");
	assert_contains(agrees_with_loader("./runpath"), "other/liba.so");
	unsetenv("LD_LIBRARY_PATH");
}

static void the_origin_is_that_of_the_program_behind_a_link(void **state)
{
	sh(PROGRAM "-o real -Wl,-rpath,'$ORIGIN/a' && ln -s ../real bin/link");
	assert_contains(agrees_with_loader("bin/link"), "a/liba.so");
}

static void a_preloaded_library_comes_first_and_only_once(void **state)
{
	sh(PROGRAM "-o preloads -Wl,--disable-new-dtags,-rpath,'$ORIGIN/a:$ORIGIN/b'");
	setenv("LD_PRELOAD", "b/libb.so.1", 1);

	const char *paths = agrees_with_loader("./preloads");
	unsetenv("LD_PRELOAD");
	assert_contains(paths, "libb");
	assert_true(strstr(paths, "libb") < strstr(paths, "liba"));
}

static void a_build_for_this_processor_is_preferred(void **state)
{
	sh("install -D a/liba.so tuned/glibc-hwcaps/x86-64-v2/liba.so && cp a/liba.so tuned");
	sh(PROGRAM "-o tunes -Wl,-rpath,'$ORIGIN/tuned'");
	assert_contains(agrees_with_loader("./tunes"), "tuned/");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(system_libraries_are_found_in_load_order),
		cmocka_unit_test(an_rpath_serves_indirect_needs_and_a_runpath_does_not),
		cmocka_unit_test(the_library_path_comes_after_an_rpath_and_before_a_runpath),
		cmocka_unit_test(the_origin_is_that_of_the_program_behind_a_link),
		cmocka_unit_test(a_preloaded_library_comes_first_and_only_once),
		cmocka_unit_test(a_build_for_this_processor_is_preferred),
	};

	return cmocka_run_group_tests(tests, build, remove_scratch_folder);
}
