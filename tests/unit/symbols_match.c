/* Names, globs, modules and addresses, in C. */
#include <errno.h>
#include <inttypes.h>

#include "symbols.h"

static int build(void **state)
{
	if (enter_scratch_folder(state) != 0)
		return -1;
	return system(BUILD_NAMES " -o prog && strip -o bare prog && gcc -shared -fPIC -DNAME=step "
				  "-Wl,-soname,libdemo.so.1 -o libdemo.so.1.2 $FIXTURES/library.c");
}

static const struct outcome *ask_address(const char *path, const char *before, uint64_t vaddr)
{
	char spec[128];

	snprintf(spec, sizeof(spec), "%s0x%" PRIx64, before, vaddr);
	return ask(path, spec);
}

static void a_name_selects_its_function_and_nothing_like_it(void **state)
{
	selects("prog", "step", "step");
	selects("prog", "  step\t", "step");
	selects("prog", "step.method", "step.method");
	assert_string_equal(ask("prog", "step")->said, "");
}

static void a_c_function_may_be_written_as_it_is_declared(void **state)
{
	selects("prog", "step()", "step");
	selects("prog", "long step(long x)", "step");
}

static void globs_take_stars_question_marks_and_sets(void **state)
{
	selects("prog", "*_host", "first_host;second_host");
	selects("prog", "s??p", "step");
	selects("prog", "[f-g]*_host", "first_host");
	selects("prog", "[!f]*_host", "second_host");
}

static void statics_of_the_same_name_are_all_selected(void **state)
{
	selects("prog", "helper", "helper");
	assert_int_equal(ask("prog", "helper")->count, 2);
}

static void every_version_of_a_symbol_is_selected(void **state)
{
	sh("echo 'V1 {}; V2 {};' >versions; echo '__attribute__((symver(\"f@V1\"))) int a(void) "
	   "{ return 1; } __attribute__((symver(\"f@@V2\"))) int b(void) { return 2; }' | "
	   "gcc -shared -fPIC -Wl,--version-script=versions -o versions.so -xc -");
	selects("versions.so", "f", "a;b");
	assert_string_equal(ask("versions.so", "f")->names, "f;f;");
}

static void clones_answer_to_their_source_name(void **state)
{
	const char *clone = sh("nm prog | grep -o 'blend\\..*' | tr -d '\\n'");
	char name[64];

	snprintf(name, sizeof(name), "%s", clone);
	assert_contains(name, "blend.");
	selects("prog", "blend", name);
	selects("prog", name, name);
	selects("prog", "*end", name);
	assert_string_equal(ask("prog", "renamed")->names, "renamed;");
}

static void target_clones_are_selected_with_their_ifunc(void **state)
{
#ifndef __x86_64__
	print_message("target_clones needs x86-64\n");
	skip();
#endif
	sh("echo '__attribute__((target_clones(\"avx2\", \"default\"))) int f(int x) { return x; }'"
	   " | gcc -shared -fPIC -o clones.so -xc -");
	assert_int_equal(ask("clones.so", "f")->count, 3);
	assert_contains(ask("clones.so", "f")->names, "f(ifunc);");
	assert_contains(ask("clones.so", "f")->names, "f.avx2");
}

static void aliases_are_one_match_under_the_name_asked_for(void **state)
{
	struct specs *specs = one_spec("*step");

	assert_string_equal(ask("prog", "*step*")->names, "step(glob);step.method(glob);");
	assert_int_equal(specs_add(specs, "__step_alias"), 0);
	assert_string_equal(outcome_of(specs, open_image("prog"))->names, "__step_alias;");
}

static void an_ifunc_wins_over_its_resolver(void **state)
{
	assert_string_equal(ask("prog", "pick*")->names, "picked(ifunc)(glob);");
	assert_string_equal(ask("prog", "pick")->names, "pick;");
}

static void a_cold_piece_never_matches(void **state)
{
#ifndef __x86_64__
	print_message("GCC splits off cold pieces only on x86-64\n");
	skip();
#endif
	uint64_t cold = address_of("prog", "sift.cold");
	int log = start_logging();
	int with_symbols = ask_address("prog", "prog:", cold)->error;
	int without = ask_address("bare", "bare:", cold)->error;

	assert_contains(logged(log), "cold piece");
	assert_int_equal(with_symbols, -EINVAL);
	assert_int_equal(without, -EINVAL);
	selects("prog", "sift*", "sift");
	selects("prog", "sift.cold", "");
	assert_contains(ask("prog", "sift.cold")->said, "measure sift,");
	assert_null(strstr(ask("bare", "*")->addresses, addresses_of("prog", "sift.cold")));
}

static void a_part_is_no_second_call_unless_it_is_all_that_is_left(void **state)
{
	selects("prog", "split", "split");
	selects("prog", "split*", "split");
	selects("prog", "split.part.0", "split.part.0");
	selects("prog", "orphan", "orphan.part.0");
	assert_contains(ask("prog", "orphan")->said, "all that is left");
	assert_contains(ask("prog", "orph*")->said, "not counted");
}

static void a_module_is_a_path_a_link_a_name_or_a_glob(void **state)
{
	static const char *const specs[] = { "libdemo.so.1.2:step", "libdemo.so.1:step",
					     "libdemo.so:step",     "libdemo:step",
					     "demo:step",           "./libdemo.so.1.2:step",
					     "links/other:step",    "libd*:step",
					     "libdemo : step" };

	sh("mkdir links && ln -s ../libdemo.so.1.2 links/other");
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		selects("libdemo.so.1.2", specs[i], "step");
		selects("prog", specs[i], "");
	}
	selects("libdemo.so.1.2", "libdem:step", "");
}

static void a_python_extension_has_a_short_name(void **state)
{
	sh("cp libdemo.so.1.2 _json.cpython-311-x86_64-linux-gnu.so");
	selects("_json.cpython-311-x86_64-linux-gnu.so", "_json:step", "step");
}

static void an_address_names_the_function_that_starts_there(void **state)
{
	uint64_t step = address_of("prog", "step");
	char text[64];

	assert_string_equal(ask_address("prog", "prog:", step)->names, "step;");
	snprintf(text, sizeof(text), "prog:%016" PRIx64, step);
	selects("prog", text, "step");
	snprintf(text, sizeof(text), "bare+0x%" PRIx64 ";", step);
	assert_string_equal(ask_address("bare", "bare:", step)->names, text);
	assert_string_equal(ask_address("bare", "bare+", step)->names, text);
}

static void any_other_address_is_refused_with_the_nearest_start(void **state)
{
	uint64_t step = address_of("prog", "step");
	char start[64];
	int log = start_logging(), error = ask_address("bare", "bare:", step + 1)->error;

	snprintf(start, sizeof(start), "bare:0x%" PRIx64, step);
	assert_contains(logged(log), start);
	assert_int_equal(error, -EINVAL);

	uint64_t plt =
		strtoull(sh("objdump -h prog | awk '$2 == \".plt\" { print $4 }'"), NULL, 16);
	log = start_logging();
	error = ask_address("prog", "prog:", plt)->error;
	assert_contains(logged(log), "PLT");
	assert_int_equal(error, -EINVAL);
}

static void a_star_takes_nameless_functions_only_where_none_has_a_name(void **state)
{
	assert_contains(ask("bare", "*")->addresses, addresses_of("prog", "step"));
	assert_contains(ask("bare", "bare:0x*")->addresses, addresses_of("prog", "step"));
	assert_null(strstr(ask("prog", "*")->names, "+0x"));
}

static void malformed_specs_are_refused(void **state)
{
	static const char *const texts[] = {
		"", "prog:", ":step", "0x1000", "prog:0x", "prog:0x12g", "prog:0x10000000000000000"
	};
	struct specs *specs = specs_new();
	int log = start_logging();

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		specs_add(specs, texts[i]);
	assert_contains(logged(log), "'0x1000' has no module");
	assert_int_equal(specs_count(specs), 0);
	specs_free(specs);
}

static void a_slip_is_answered_with_near_misses(void **state)
{
	assert_contains(ask("prog", "frist_host")->said, "did you mean 'first_host'?");
	assert_contains(ask("prog", "STEP")->said, "did you mean 'step'?");
	assert_contains(ask("prog", "secnd_*")->said, "'second_host'");
	assert_contains(ask("prog", "step@plt")->said, "'step'");
	assert_null(strstr(ask("prog", "quite_unlike")->said, "did you mean"));
}

static void other_misses_are_explained_by_their_cause(void **state)
{
	assert_contains(ask("bare", "step")->said, "bare is stripped");
	assert_contains(ask("prog", "seen")->said, "a variable");
	assert_contains(ask("prog", "libz:step")->said,
			"no module named libz is loaded; there are prog");
	assert_contains(ask("prog", "step+0x10")->said, "leave out the offset");
	assert_contains(ask("prog", "puts")->said, "no loaded file defines it");
}

static void an_inlined_function_is_explained_with_its_callers(void **state)
{
	const char *said = ask("prog", "folded")->said;

	assert_contains(said, "inlined into every caller");
	assert_contains(said, "first_host");
	assert_contains(said, "second_host");
}

static void a_partly_inlined_function_matches_with_a_warning(void **state)
{
	selects("prog", "halfway", "halfway");
	assert_contains(ask("prog", "halfway")->said, "halfway was also inlined into first_host:");
	assert_string_equal(ask("prog", "half*")->said,
			    "in prog, some calls of halfway were inlined, and are not counted\n");
}

static void selects_step_and_sift_from(const char *command)
{
	struct specs *specs = specs_new();

	sh("%s >list", command);
	assert_int_equal(specs_add_file(specs, "list"), 0);
	assert_int_equal(specs_count(specs), 2);
	assert_string_equal(outcome_of(specs, open_image("prog"))->addresses,
			    addresses_of("prog", "step;sift"));
}

static void a_list_is_read_however_it_was_saved(void **state)
{
	selects_step_and_sift_from("printf '# hot\\n\\n  step  # first\\nstep\\n\\tsift'");
	selects_step_and_sift_from("printf '\\357\\273\\277step\\r\\nsift\\302\\240\\r\\n'");
	selects_step_and_sift_from("printf '\"step\"\\r\\047sift\\047 \\r'");
	selects_step_and_sift_from("printf 'step\\r\\nsift\\r\\n' | iconv -t UTF-16");
	selects_step_and_sift_from(
		"(printf '\\376\\377'; printf 'step\\nsift' | iconv -t UTF-16BE)");
}

static void list_is_refused(const char *command, const char *message)
{
	struct specs *specs = specs_new();

	sh("%s", command);

	int log = start_logging(), error = specs_add_file(specs, "list");
	assert_contains(logged(log), message);
	assert_true(error < 0);
	specs_free(specs);
}

static void a_bad_list_is_refused_with_its_cause(void **state)
{
	list_is_refused("printf '# nothing\\n\\n' >list", "names no function");
	list_is_refused("printf 'step\\r\\n\\r\\nprog:\\r\\n' >list", "list:3: 'prog:'");
	list_is_refused("cp prog list", "not a text file");
	list_is_refused("truncate -s 17M list", "16 MiB");
	list_is_refused("rm list", "No such file");
}

static void a_list_of_many_thousands_selects_each(void **state)
{
	struct specs *specs = specs_new();

	sh("seq -f 'f%%g' 30000 >list; sed 's/.*/.type &, @function; &: ret/' list | "
	   "gcc -shared -nostdlib -o many.so -xassembler -");
	assert_int_equal(specs_add_file(specs, "list"), 0);
	assert_int_equal(outcome_of(specs, open_image("many.so"))->count, 30000);
}

static void a_split_function_is_warned_of_without_debug_information(void **state)
{
	sh("strip -g -o lean prog");
	assert_contains(ask("lean", "split")->said, "beginning of split was also inlined");
	assert_string_equal(ask("lean", "step")->said, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_selects_its_function_and_nothing_like_it),
		cmocka_unit_test(a_c_function_may_be_written_as_it_is_declared),
		cmocka_unit_test(globs_take_stars_question_marks_and_sets),
		cmocka_unit_test(statics_of_the_same_name_are_all_selected),
		cmocka_unit_test(every_version_of_a_symbol_is_selected),
		cmocka_unit_test(clones_answer_to_their_source_name),
		cmocka_unit_test(target_clones_are_selected_with_their_ifunc),
		cmocka_unit_test(aliases_are_one_match_under_the_name_asked_for),
		cmocka_unit_test(an_ifunc_wins_over_its_resolver),
		cmocka_unit_test(a_cold_piece_never_matches),
		cmocka_unit_test(a_part_is_no_second_call_unless_it_is_all_that_is_left),
		cmocka_unit_test(a_module_is_a_path_a_link_a_name_or_a_glob),
		cmocka_unit_test(a_python_extension_has_a_short_name),
		cmocka_unit_test(an_address_names_the_function_that_starts_there),
		cmocka_unit_test(any_other_address_is_refused_with_the_nearest_start),
		cmocka_unit_test(a_star_takes_nameless_functions_only_where_none_has_a_name),
		cmocka_unit_test(malformed_specs_are_refused),
		cmocka_unit_test(a_slip_is_answered_with_near_misses),
		cmocka_unit_test(other_misses_are_explained_by_their_cause),
		cmocka_unit_test(an_inlined_function_is_explained_with_its_callers),
		cmocka_unit_test(a_partly_inlined_function_matches_with_a_warning),
		cmocka_unit_test(a_list_is_read_however_it_was_saved),
		cmocka_unit_test(a_bad_list_is_refused_with_its_cause),
		cmocka_unit_test(a_list_of_many_thousands_selects_each),
		cmocka_unit_test(a_split_function_is_warned_of_without_debug_information),
	};

	return cmocka_run_group_tests(tests, build, remove_scratch_folder);
}
