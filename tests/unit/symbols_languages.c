/* The names of C++, Rust and Go. */
#include "symbols.h"

#define SLOW "_RNvC1a1fINvC1a1bFGzzzzzzzzz_EuE"
#define STRING "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"

static void build_cxx(void)
{
	need("g++");
	sh("test -e cxx || g++ -g -o cxx $FIXTURES/names.cpp");
}

static void overloads_are_separate_matches_named_with_their_arguments(void **state)
{
	build_cxx();
	assert_string_equal(ask("cxx", "geo::area")->names, "geo::area(int);geo::area(int, int);");
	selects("cxx", "geo::area(int)", "geo::area(int)");
	selects("cxx", "_ZN3geo4areaEii", "geo::area(int, int)");
	selects("cxx", "_ZN3geo4area*", "geo::area(int);geo::area(int, int)");
}

static void white_space_and_return_types_do_not_matter(void **state)
{
	build_cxx();
	selects("cxx", "geo::area(int,int)", "geo::area(int, int)");
	selects("cxx", "int  geo :: area ( int , int )", "geo::area(int, int)");
	selects("cxx", "::geo::area(int)", "geo::area(int)");
	selects("cxx", "cxx:::geo::area(int)", "geo::area(int)");
	selects("cxx", "char *geo::twice<char *>(char *)", "char* geo::twice<char*>(char*)");
	selects("cxx", "geo::Box::operator () (int)", "geo::Box::operator()(int)");
}

static void arguments_may_be_written_as_in_the_source(void **state)
{
	build_cxx();
	selects("cxx", "geo::load(const char *, int)", "geo::load(char const*, int)");
	selects("cxx", "geo::load(const std::string &)", "geo::load(" STRING " const&)");
	selects("cxx", "geo::load(std::vector<int> &)",
		"geo::load(std::vector<int, std::allocator<int> >&)");
	selects("cxx", "geo::Box::size(void)", "geo::Box::size() const");
}

static void every_name_that_nm_prints_selects_just_that_function(void **state)
{
	build_cxx();

	char *names = alloc_string(sh("nm -C cxx | grep ' [TtW] .*(' | cut -c20- | sort -u"));
	size_t count = 0;

	for (char *rest = names, *name; *(name = strsep(&rest, "\n")); count++)
		selects("cxx", name, name);
	assert_true(count > 30);
	free(names);
}

static void template_arguments_are_optional(void **state)
{
	build_cxx();
	assert_int_equal(ask("cxx", "geo::twice")->count, 3);
	assert_int_equal(ask("cxx", "geo::Stack::push")->count, 3);
	selects("cxx", "geo::twice<double>", "double geo::twice<double>(double)");
	selects("cxx", "geo::twice(int)", "int geo::twice<int>(int)");
	selects("cxx", "geo::Stack<char*>::push", "geo::Stack<char*>::push(char*)");
}

static void tags_and_anonymous_namespaces_are_optional(void **state)
{
	build_cxx();
	selects("cxx", "geo::label", "geo::label[abi:cxx11]()");
	selects("cxx", "cxx:geo::label[abi:cxx11]", "geo::label[abi:cxx11]()");
	selects("cxx", "hidden", "(anonymous namespace)::hidden(int)");
	selects("cxx", "(anonymous namespace)::*", "(anonymous namespace)::hidden(int)");
	selects("cxx", "(anonymous namespace)::takes", "");
}

static void the_closest_overload_wins(void **state)
{
	build_cxx();
	selects("cxx", "geo::Box::get", "geo::Box::get();geo::Box::get() const");
	selects("cxx", "geo::Box::get()", "geo::Box::get()");
	selects("cxx", "both", "both;both(long)");
	selects("cxx", "both(long)", "both(long)");
}

static void operators_and_pointers_are_no_wildcards(void **state)
{
	build_cxx();
	assert_string_equal(ask("cxx", "geo::Box::operator*")->names, "geo::Box::operator*();");
	selects("cxx", "geo::Box::operator[]", "geo::Box::operator[](int)");
	selects("cxx", "geo::Box::operator<", "geo::Box::operator<(int)");
	selects("cxx", "geo::Box::operator()", "geo::Box::operator()(int)");
	selects("cxx", "geo::Box::operator char *", "geo::Box::operator char*()");
	selects("cxx", "geo::l*(char*)", "geo::load(char*)");
	assert_int_equal(ask("cxx", "geo::Box::operator?*")->count, 8);
}

static void a_glob_looks_at_arguments_only_if_it_has_some(void **state)
{
	build_cxx();
	assert_null(strstr(ask("cxx", "*Box*")->names, "takes"));
	selects("cxx", "*(geo::Box&)", "takes(geo::Box&)");
	selects("cxx", "geo::area(int, *)", "geo::area(int, int)");
	assert_int_equal(ask("cxx", "geo::Stack<*>::push")->count, 3);
}

static void a_name_that_a_report_shortened_is_found(void **state)
{
	build_cxx();
	selects("cxx", "geo::area(..)", "geo::area(int);geo::area(int, int)");
	selects("cxx", "geo::Box::operator()(..)", "geo::Box::operator()(int)");
	selects("cxx", "..Stack<..>::push(..)",
		"geo::Stack<char*>::push(char*);geo::Stack<int>::push(int);"
		"geo::Stack<char>::push(char)");
	selects("cxx", "cxx:geo::label[..]()", "geo::label[abi:cxx11]()");
	selects("cxx", "Box::s..ze() const", "geo::Box::size() const");
	selects("cxx", "geo::B..:size() const", "geo::Box::size() const");
	selects("cxx", "..rea(..)", "");
	selects("cxx", "geo::area(...)", "");
	selects("cxx", "..", "");
}

static void a_cxx_miss_is_explained(void **state)
{
	build_cxx();
	assert_contains(ask("cxx", "geo::area(long)")->said, "'geo::area(int, int)'");
	assert_contains(ask("cxx", "area")->said, "'geo::area(int)'");
	assert_contains(ask("cxx", "geo::Bxo::size")->said, "mean 'geo::Box::size() const'?");
	assert_contains(ask("cxx", "geo::counter")->said, "a variable");
	assert_contains(ask("cxx", "geo::folded")->said, "measure geo::host(int) instead");
}

static void a_cxx_clone_is_selected_by_the_name_it_is_shown_under(void **state)
{
	need("g++");
	sh("echo 'int a(int x) asm(\"_Z1fi.isra.0\"); int a(int x) { return x; } "
	   "int f(int x) { return -x; }' | g++ -shared -fPIC -o clone.so -xc++ -");
	assert_string_equal(ask("clone.so", "f")->names, "f(int) [clone .isra.0];f(int);");
	selects("clone.so", "f(int) [clone .isra.0]", "f(int) [clone .isra.0]");
	selects("clone.so", "f(..) [clone .isra.0]", "f(int) [clone .isra.0]");
}

static const char *rust_addresses(const char *pattern)
{
	return sh("nm rust | grep '%s' | cut -c1-16 | sort", pattern);
}

static void rust_selects(const char *spec, const char *pattern)
{
	assert_string_not_equal(rust_addresses(pattern), "");
	assert_string_equal(ask("rust", spec)->addresses, rust_addresses(pattern));
}

static void check_rust(const char *flags)
{
	char verbose[256];

	need("rustc");
	sh("rustc %s -o rust $FIXTURES/names.rs && objcopy -S -R .comment rust rust-bare", flags);
	rust_selects("names::same", "5names4same");
	assert_int_equal(ask("rust", "names::same")->count, 2);
	rust_selects("names::shapes::Square::side", "6Square4side");
	rust_selects("<names::shapes::Square as names::shapes::Shape>::area", "Shape.*4area");
	rust_selects("names::shapes::Square::area", "Shape.*4area");
	rust_selects("names::shapes::*", "Square.*4\\(area\\|side\\)");
	snprintf(verbose, sizeof(verbose), "%s",
		 sh("nm rust | grep -o '_[^ ]*6Square4side.*' | c++filt"));
	rust_selects(verbose, "6Square4side");
	assert_string_equal(ask("rust", "names::main")->names, "names::main;");

	struct image *image = open_image("rust-bare");
	assert_true(image_info(image)->is_rust);
	image_close(image);
}

static void rust_names_are_found_with_or_without_their_hash(void **state)
{
	check_rust("");
}

static void rust_names_of_the_newer_scheme_are_found_alike(void **state)
{
	check_rust("-C symbol-mangling-version=v0");
	assert_string_equal(ask("rust", "names::same::<u8>")->names, "names::same::<u8>;");
}

static void check_go_file(const char *path)
{
	struct image *image = open_image(path);
	char *file;
	int line;

	assert_true(image_info(image)->is_go);
	assert_true(image_source(image, address_of("go", "main.cold"), &file, &line));
	assert_string_equal(basename(file), "names.go");
	assert_int_equal(line, strtol(sh("grep -n 'func cold' $FIXTURES/names.go"), NULL, 10));
	free(file);
	image_close(image);
	selects_as_in(path, "main.cold", "go", "main.cold");
	selects_as_in(path, "main.main", "go", "main.main");
	selects_as_in(path, "main.(*T).M", "go", "main.(*T).M");
	selects_as_in(path, "main.(*T).*", "go", "main.(*T).M");
	selects_as_in(path, "main.*.M", "go", "main.(*T).M;main.(*XT).M");
	assert_int_equal(ask(path, "main.F")->count, 2);
	assert_int_equal(ask(path, "main.F[...]")->count, 2);
	assert_int_equal(ask(path, "*buildid")->count, 0);
	/* One is written in Go and the other in assembly, and each has a wrapper. */
	address_of("go", "runtime.schedinit.abi0");
	selects_as_in(path, "runtime.schedinit*", "go", "runtime.schedinit");
	selects_as_in(path, "runtime.asmcgocall", "go", "runtime.asmcgocall.abi0");
}

static void check_go(const char *arguments)
{
	need("go");
	sh("GOFLAGS= go build -o go %s $FIXTURES/names.go && strip -o go-bare go", arguments);
	check_go_file("go");
	check_go_file("go-bare");
}

static void go_names_are_found_even_when_stripped(void **state)
{
	check_go("");
	assert_contains(ask("go-bare", "cold")->said, "'main.cold'");
	assert_contains(ask("go", "main.folded")->said, "measure main.main instead");
	assert_contains(ask("go-bare", "main.folded")->said, "inlined into every caller");
}

static void go_names_are_found_in_a_position_independent_program(void **state)
{
	check_go("-buildmode=pie");
}

static void go_names_are_found_behind_c_code(void **state)
{
	check_go("-buildmode=pie -ldflags=-linkmode=external $FIXTURES/with_c.go");
}

static void go_names_are_found_when_the_linker_leaves_pointers_to_relocations(void **state)
{
	need("ld.lld");
	check_go("-buildmode=pie -ldflags='-linkmode=external -extldflags=-fuse-ld=lld' "
		 "$FIXTURES/with_c.go");
}

static void a_colon_in_a_go_name_separates_no_module(void **state)
{
	sh("echo '.type \"type:.eq.T\", @function; \"type:.eq.T\": ret' | "
	   "gcc -shared -nostdlib -o colon.so -xassembler -");
	selects("colon.so", "type:.eq.T", "type:.eq.T");
	selects("colon.so", "colon:type:.eq.T", "type:.eq.T");
}

static void a_rust_symbol_that_would_take_years_to_demangle_stays_mangled(void **state)
{
	sh("printf '%%s\\n' " SLOW " _RNvCs1FGabc_1a7CFGraph | sed 's/.*/.type &, @function; &: "
	   "ret/' | gcc -shared -nostdlib -o slow.so -xassembler -");
	assert_string_equal(ask("slow.so", "*")->names, SLOW "(glob);a::CFGraph(glob);");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(overloads_are_separate_matches_named_with_their_arguments),
		cmocka_unit_test(white_space_and_return_types_do_not_matter),
		cmocka_unit_test(arguments_may_be_written_as_in_the_source),
		cmocka_unit_test(every_name_that_nm_prints_selects_just_that_function),
		cmocka_unit_test(template_arguments_are_optional),
		cmocka_unit_test(tags_and_anonymous_namespaces_are_optional),
		cmocka_unit_test(the_closest_overload_wins),
		cmocka_unit_test(operators_and_pointers_are_no_wildcards),
		cmocka_unit_test(a_glob_looks_at_arguments_only_if_it_has_some),
		cmocka_unit_test(a_name_that_a_report_shortened_is_found),
		cmocka_unit_test(a_cxx_miss_is_explained),
		cmocka_unit_test(a_cxx_clone_is_selected_by_the_name_it_is_shown_under),
		cmocka_unit_test(rust_names_are_found_with_or_without_their_hash),
		cmocka_unit_test(rust_names_of_the_newer_scheme_are_found_alike),
		cmocka_unit_test(go_names_are_found_even_when_stripped),
		cmocka_unit_test(go_names_are_found_in_a_position_independent_program),
		cmocka_unit_test(go_names_are_found_behind_c_code),
		cmocka_unit_test(go_names_are_found_when_the_linker_leaves_pointers_to_relocations),
		cmocka_unit_test(a_colon_in_a_go_name_separates_no_module),
		cmocka_unit_test(a_rust_symbol_that_would_take_years_to_demangle_stays_mangled),
	};

	return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
