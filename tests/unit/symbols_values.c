/* Compiles values against real programs, and reads them where those stand at a breakpoint. */
#include "stopped.h"

#include "core/str.h"
#include "symbols/elf/usdt.h"
#include "symbols/values/signature.h"

/*
 * A row with a function begins its checks, in the order of the calls. An expression with a space is
 * a condition. `!` goes before a part of a refusal, and `?` before a value that may also be
 * refused.
 */
struct check {
	const char *expression, *expected, *function;
};

#define IN(name)                                                                                   \
	{                                                                                          \
		.function = (name)                                                                 \
	}
#define IS(expression, expected)                                                                   \
	{                                                                                          \
		(expression), (expected), NULL                                                     \
	}
#define END IN("")

/* clang-format off */
static const struct check c_checks[] = {
	IN("eight"),
	IS("arg0", "10"), IS("arg1", "11"), IS("arg2", "12"), IS("arg3", "13"), IS("arg4", "14"),
	IS("arg5", "18446744073709551601"), IS("long(arg5)", "-15"), IS("int(arg6)", "-16"),
	IS("arg6", "4294967280"), IS("arg7", "104"), IS("f", "-15"), IS("g", "-16"),
	IS("log2(e)", "8"), IS("log2(int(arg6))", "-16"), IS("h == 'h'", "yes"),
	IS("arg5 < 0", "yes"), IS("arg5 > 0", "yes"), IS("g == 0xfffffff0", "yes"),
	IS("g >= -15", "no"), IS("retval", "!returns nothing"),
	IN("narrow"),
	IS("i", "-5"), IS("u", "200"), IS("s", "-300"), IS("b", "1"), IS("uint(i)", "4294967291"),
	IS("b == true", "yes"), IS("color", "5"), IS("color == GREEN", "yes"),
	IS("color == GREN", "!did you mean 'GREEN'"), IS("arg0 == -5", "yes"), IS("retval", "-5"),
	IS("retval < 0", "yes"), IS("str(i)", "!no pointer"), IS("colr", "!offers i, u, s, b, color"),
	IN("after_floats"),
	IS("i", "21"), IS("n", "22"), IS("m", "23"), IS("arg1", "22"), IS("d", "!floating"),
	IN("by_value"),
	IS("p.a", "31"), IS("p.b", "-32"), IS("m.n", "33"), IS("l.words[3]", "34"), IS("last", "35"),
	IS("p", "!members are a and b"), IS("m.d", "!floating"),
	IN("crowded"),
	IS("t.first", "41"), IS("t.second", "42"), IS("f", "43"), IS("u.second", "45"), IS("g", "46"),
	IN("unusual"),
	IS("a", "51"), IS("wide", "!wide is"), IS("p.c", "1"), IS("p.n", "?53"), IS("last", "54"),
	IN("returns_large"),
	IS("n", "61"), IS("retval.words[1]", "?62"),
	IN("returns_two"),
	IS("retval.first", "62"), IS("retval.second", "-62"), IS("long(retval)", "62"),
	IN("reassigns"),
	IS("x", "?63"), IS("y", "64"), IS("arg1", "64"),
	IN("returns_text"),
	IS("text", "SELECT 1"), IS("str(arg0)", "SELECT 1"), IS("str(text,length)", "SEL"),
	IS("str(arg0,6)", "SELECT"), IS("*text", "83"), IS("list[1]", "one"), IS("str(*arg2)", "zero"),
	IS("text ~ SEL*", "yes"), IS("text == \"SELECT 1\"", "yes"), IS("text == SELECT", "no"),
	IS("text != NULL", "yes"), IS("text < 5", "!no order"), IS("retval", "ELECT 1"),
	IS("str(text,retval)", "!both"),
	IN("call"),
	IS("c->id", "1234567890123"), IS("c->cmd->fullname", "get"), IS("(*c).cmd.arity", "2"),
	IS("arg0->cmd->arity", "2"), IS("c->cmd->tag", "FULL"), IS("c->cmd->after", "more"),
	IS("c->none->fullname", "[null]"), IS("c->none->tag", "[null]"), IS("c->name", "flexible"),
	IS("c->hidden->secret", "77"), IS("c->low", "5"), IS("c->middle", "-200"),
	IS("c->wide", "1094624909430"), IS("c->left", "-1"), IS("c->right", "2"),
	IS("c->grid[1][2]", "6"), IS("c->color == BLUE", "yes"), IS("c->color", "-2"),
	IS("c->next->next->next->next->next->low", "5"),
	IS("c->next->next->next->next->next->next->low", "!at most 6"),
	IS("c->cmd->fulname", "!did you mean 'fullname'"), IS("retval->fullname", "get"),
	IS("counter", "7"), IS("label", "mine"), IS("banner", "hello"), IS("fallback.arity", "-3"),
	IS("fallback.after", "cd"), IS("elsewhere", "-9"), IS("optind", "?1"), IS("calls", "40"),
	IS("per_thread", "!thread-local"), IS("local", "!local variable"),
	IS("countr", "!did you mean the global 'counter'"),
	IN("in_other_file"),
	IS("twin->here", "2"), IS("label", "theirs"),
	IN("shuffles"),
	IS("a", "81"), IS("b", "82"), IS("c", "3"), IS("d", "84"),
	IN("foreign"),
	IS("a", "?91"), IS("b", "?92"),
	IN("cloned"),
	IS("n", "3"), IS("arg3", "3"), IS("unused", "?1"), IS("fixed", "?71"), IS("p->b", "?2"),
	END,
};

static const struct check bare_checks[] = {
	IN("eight"),
	IS("arg0", "10"), IS("arg4", "14"), IS("int(arg6)", "-16"), IS("arg5 == -15", "yes"),
	IS("a", "!arg0 to arg7"),
	IN("narrow"),
	IS("int(retval)", "-5"),
	IN("returns_text"),
	IS("str(arg0,arg1)", "SEL"), IS("str(arg2[1])", "one"), IS("str(arg1)", "[unreadable]"),
	IS("str(retval)", "ELECT 1"), IS("arg0->x", "!not known"),
	END,
};

static const struct check cpp_checks[] = {
	IN("app::Session::Session"),
	IS("first", "10"),
	IN("app::Session::handle"),
	IS("this->id", "11"), IS("this->count", "12"), IS("count", "12"), IS("code", "19"),
	IS("user ~ \"a name*itself\"", "yes"), IS("extra->count", "12"), IS("hits", "15"),
	IS("kind", "200"), IS("kind == Kind::Write", "yes"), IS("diamond->near", "?14"),
	IS("diamond->far", "?13"), IS("app::Session::total", "16"), IS("limit", "17"),
	IS("app::limit", "17"), IS("other::limit", "!no parameter or global"), IS("retval", "-18"),
	IN("strings"),
	IS("copy", "copy"), IS("name", "name"), IS("view", "view"), IS("last", "20"),
	IS("view == view", "yes"), IS("retval", "?name"),
	IN("owners"),
	IS("owner.held", "21"), IS("pair.second", "22"), IS("last", "23"), IS("retval.held", "?24"),
	IN("pack"),
	IS("first", "25"), IS("arg2", "27"),
	END,
};

static const struct check go_checks[] = {
	IN("main.eight"),
	IS("arg0", "10"), IS("arg1", "11"), IS("arg2", "12"), IS("arg3", "13"), IS("arg4", "14"),
	IS("arg5", "15"), IS("arg6", "16"), IS("h", "-17"), IS("total", "7"), IS("main.total", "7"),
	IS("retval", "81"),
	IN("main.(*Request).serve"),
	IS("method", "GET"), IS("code", "-21"), IS("p.x", "-22"), IS("p.y", "23"),
	IS("r.path", "/index"), IS("r.depth", "-3"), IS("str(r.body)", "body"), IS("r.body.len", "4"),
	IS("r.body[1]", "111"), IS("r.next.path", "[null]"), IS("r.next == nil", "yes"),
	IS("retval", "-22"), IS("size", "-22"), IS("err != nil", "yes"),
	IN("main.stacked"),
	IS("array[1]", "31"), IS("first", "32"), IS("d", "d"), IS("late", "late"), IS("last", "33"),
	IS("retval", "late"),
	IN("main.generic"),
	IS("value", "?41"), IS("n", "?42"),
	IN("main.blank"),
	IS("a", "51"), IS("p.x", "53"), IS("p.y", "54"),
	END,
};

static const struct check bare_go_checks[] = {
	IN("main.eight"),
	IS("arg1", "11"), IS("long(arg7)", "-17"), IS("retval", "81"),
	IN("main.(*Request).serve"),
	IS("str(arg1,arg2)", "GET"),
	END,
};

static const struct check rust_checks[] = {
	IN("values::serve"),
	IS("request.id", "3"), IS("request.size", "-4"), IS("request.path", "/index"),
	IS("method", "GET"), IS("code", "-5"), IS("retval", "-6"),
	IN("values::large"),
	IS("words[2]", "3"), IS("last", "6"),
	IN("values::optional"),
	IS("last", "?8"), IS("retval", "15"),
	END,
};
/* clang-format on */

static uint64_t find_function(struct image *image, const char *name)
{
	struct specs *specs = one_spec(name);
	struct notes warnings = { 0 };
	struct matches matches;

	assert_int_equal(specs_match(specs, image, &matches, &warnings), 0);
	if (!matches.count)
		fail_msg("there is no %s", name);

	uint64_t vaddr = matches.items[0].vaddr;

	matches_free(&matches);
	notes_free(&warnings);
	specs_free(specs);
	return vaddr;
}

/* Returns whether it is wrong. Each is looked at once, at the entry or at the return. */
static bool fails(const struct check *check, const struct value_place *place,
		  const struct machine *machine, bool at_return)
{
	const char *expected = check->expected;
	struct value_option option;
	struct compiled compiled;
	bool is_right = true;

	assert_int_equal(value_option_parse(&option,
					    strchr(check->expression, ' ') ? USE_WHERE : USE_SHOW,
					    check->expression),
			 0);
	value_compile(place, &option, true, &compiled);
	if (at_return == (!compiled.problem && compiled.condition.reader.at_return)) {
		char *got = compiled.problem ? alloc_string(compiled.problem)
					     : spell_outcome(machine, &option, compiled.condition);

		is_right = compiled.problem ? *expected == '?' || (*expected == '!' &&
								   strstr(got, expected + 1))
					    : strcmp(got, expected + (*expected == '?')) == 0;
		if (!is_right)
			print_error("%s is '%s', not '%s'\n", check->expression, got, expected);
		free(got);
	}
	free(compiled.problem);
	free(compiled.caveat);
	value_option_free(&option);
	return !is_right;
}

static void check_module(const char *program, const char *module, const struct check *checks)
{
	struct image *first = open_image(program), *image = open_image(module);
	unsigned cpu = image_info(image)->machine;
	struct machine machine = { 0 };
	int failures = 0;

	stopped_launch(program);
	stopped_run_to(stopped_load_bias(first) + find_function(first, image_info(first)->is_go
									       ? "main.main"
									       : "main"),
		       &machine);
	machine.load_bias = stopped_load_bias(image);
	for (const struct check *head = checks, *check; *head->function; head = check) {
		struct value_place place = { image, find_function(image, head->function),
					     .kind = PLACE_FUNCTION };
		int before = failures;

		stopped_run_to(machine.load_bias + place.vaddr, &machine);
		for (check = head + 1; !check->function; check++)
			failures += fails(check, &place, &machine, false);

		uint64_t sp = machine.registers[stack_register(cpu)], back = machine.registers[30];

		assert_true(cpu != EM_X86_64 || stopped_read(sp, &back, sizeof(back)));
		stopped_run_to(back, &machine);
		machine.registers[stack_register(cpu)] -= cpu == EM_X86_64 ? sizeof(back) : 0;
		for (check = head + 1; !check->function; check++)
			failures += fails(check, &place, &machine, true);
		if (failures > before)
			print_error("that was in %s of %s\n", head->function, module);
	}
	stopped_kill();
	image_close(image);
	image_close(first);
	assert_int_equal(failures, 0);
}

#define C_SOURCES "$FIXTURES/values.c $FIXTURES/values_other.c"

static void check_build(const char *command, const char *sources, const struct check *checks)
{
	sh("%s -o program %s", command, sources);
	check_module("./program", "./program", checks);
}

static void gccs_c_is_read_before_its_prologue(void **state)
{
	check_build("gcc -w -g -O0", C_SOURCES, c_checks);
}

static void gccs_optimised_c_is_read_with_dwarf_4_and_5_and_lto(void **state)
{
	check_build("gcc -w -g -O2 -flto", C_SOURCES,
		    (const struct check[]){ IN("call"), IS("c->hidden->secret", "77"),
					    IS("label", "?mine"), END });
	check_build("gcc -w -gdwarf-4 -O2 -no-pie -fno-pie -fdebug-types-section", C_SOURCES,
		    c_checks);
	check_build("gcc -w -gdwarf-5 -O2", C_SOURCES, c_checks);
}

static void locations_that_gcc_has_not_tracked_are_not_believed(void **state)
{
	check_build("gcc -w -g -O2 -fno-var-tracking", C_SOURCES,
		    (const struct check[]){ IN("shuffles"), IS("a", "81"), IS("b", "82"),
					    IS("c", "3"), IS("d", "84"), END });
}

static void clangs_c_is_read(void **state)
{
	need("clang");
	check_build("clang -w -gdwarf-4 -O0", C_SOURCES, c_checks);
	check_build("clang -w -gdwarf-5 -O2", C_SOURCES, c_checks);
}

static void a_debug_file_that_dwz_has_shared_serves_as_well(void **state)
{
	need("dwz");
	sh("gcc -w -g -O1 -o program " C_SOURCES
	   " && objcopy --only-keep-debug program one.debug && "
	   "cp one.debug two.debug && dwz -m shared.debug one.debug two.debug && "
	   "objcopy -S --add-gnu-debuglink=one.debug program");
	check_module("./program", "./program", c_checks);
}

static void without_types_the_arguments_go_by_the_convention(void **state)
{
	check_build("gcc -w -O2", C_SOURCES, bare_checks);
	check_build("gcc -w -O2 -g1", C_SOURCES, bare_checks);
}

static void a_librarys_variable_is_read_where_the_program_has_copied_it(void **state)
{
	sh("gcc -g -O2 -shared -fPIC -o libvalues.so $FIXTURES/values_library.c && "
	   "gcc -DPROGRAM -no-pie -fno-pie -o program $FIXTURES/values_library.c ./libvalues.so");
	check_module("./program", "./libvalues.so",
		     (const struct check[]){ IN("in_library"), IS("shared", "2"), END });
}

static void gccs_cpp_is_read(void **state)
{
	check_build("g++ -w -std=c++17 -g -O0", "$FIXTURES/values.cpp", cpp_checks);
}

static void clangs_cpp_is_read(void **state)
{
	need("clang++");
	check_build("clang++ -w -std=c++17 -g -O2", "$FIXTURES/values.cpp", cpp_checks);
}

static void go_is_read_with_its_types_and_without(void **state)
{
	need("go");
	check_build("GOFLAGS= go build", "$FIXTURES/values.go", go_checks);
	sh("strip program");
	check_module("./program", "./program", bare_go_checks);
}

static void rust_is_read_optimised_and_not(void **state)
{
	need("rustc");
	check_build("rustc -g", "$FIXTURES/values.rs", rust_checks);
	check_build("rustc -g -O", "$FIXTURES/values.rs", rust_checks);
}

static void the_arguments_of_a_usdt_probe_are_read_where_the_compiler_has_them(void **state)
{
	static const struct check checks[] = {
		IS("arg0", "-4"),  IS("str(arg1)", "tea"),
		IS("arg2", "-5"),  IS("arg3", "-6"),
		IS("arg4", "72"),  IS("arg5", "71"),
		IS("arg6", "-8"),  IS("arg7", "!is arg6"),
		IS("stock", "-6"), IS("retval", "!FUNC%return"),
	};

	for (const char *const *flags = STRINGS("-O0", "-O2", "-O2 -fno-pie -no-pie"); *flags;
	     flags++) {
		sh("gcc -g %s -o program $FIXTURES/probes.c", *flags);

		struct image *image = open_image("program");
		size_t count;
		struct usdt_probe *probes = usdt_probes(image, &count);
		struct value_place place = { image, probes->vaddr, PLACE_USDT,
					     .usdt_arguments = probes->arguments };

		assert_int_equal(count, 3);
		assert_int_equal(probes->semaphore_vaddr, address_of("program", "order_semaphore"));
		stopped_launch("./program");

		struct machine machine = { .load_bias = stopped_load_bias(image) };

		stopped_run_to(machine.load_bias + place.vaddr, &machine);
		for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
			assert_false(fails(&checks[i], &place, &machine, false));
		stopped_kill();
		free(probes);
		image_close(image);
	}
}

/* Optimised, GCC says where each parameter is at the entry, and a signature is whole if all agree.
 */
static void the_conventions_of_both_machines_agree_with_gcc(void **state)
{
	for (const char *const *cpu = STRINGS("x86_64", "aarch64"); *cpu; cpu++) {
		if (!*sh("command -v %s-linux-gnu-gcc || true", *cpu))
			continue;
		sh("%s-linux-gnu-gcc -w -g -O2 -o program " C_SOURCES, *cpu);

		struct image *image = open_image("program");
		struct signature signature;

		for (const struct check *check = c_checks; !check->function || *check->function;
		     check++) {
			if (!check->function || strcmp(check->function, "foreign") == 0)
				continue;
			signature_read(image, find_function(image, check->function), &signature);
			if (signature.is_whole == (strcmp(check->function, "cloned") == 0))
				fail_msg("%s on %s", check->function, *cpu);
			signature_free(&signature);
		}
		image_close(image);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gccs_c_is_read_before_its_prologue),
		cmocka_unit_test(gccs_optimised_c_is_read_with_dwarf_4_and_5_and_lto),
		cmocka_unit_test(locations_that_gcc_has_not_tracked_are_not_believed),
		cmocka_unit_test(clangs_c_is_read),
		cmocka_unit_test(a_debug_file_that_dwz_has_shared_serves_as_well),
		cmocka_unit_test(without_types_the_arguments_go_by_the_convention),
		cmocka_unit_test(a_librarys_variable_is_read_where_the_program_has_copied_it),
		cmocka_unit_test(gccs_cpp_is_read),
		cmocka_unit_test(clangs_cpp_is_read),
		cmocka_unit_test(go_is_read_with_its_types_and_without),
		cmocka_unit_test(rust_is_read_optimised_and_not),
		cmocka_unit_test(
			the_arguments_of_a_usdt_probe_are_read_where_the_compiler_has_them),
		cmocka_unit_test(the_conventions_of_both_machines_agree_with_gcc),
	};

	return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
