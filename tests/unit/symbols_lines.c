/* Lines and inlined functions, against llvm-symbolizer's; and what --func says of inlining. */
#include "symbols.h"

#include "core/str.h"
#include "symbols/elf/elf_file.h"
#include "symbols/names/inliners.h"
#include "symbols/source/source.h"

#define SOURCES "$FIXTURES/inlines.cpp $FIXTURES/inlines_other.cpp"
#define FLAGS "-O2 -g -fPIE -pie -nostdlib -fno-exceptions -Wl,-e,main"
#define MUTANTS 100

static void build(const char *compiler, const char *output)
{
	sh("%s -o %s " SOURCES, compiler, output);
}

static int set_up(void **state)
{
	if (enter_scratch_folder(state))
		return -1;
	build("g++ " FLAGS, "plain");
	build("g++ " FLAGS " -gsplit-dwarf", "split");
	return 0;
}

static char *next_line(FILE *file)
{
	static char line[8192];

	assert_non_null(fgets(line, sizeof(line), file));
	line[strcspn(line, "\n")] = '\0';
	return line;
}

/* The judge adds a return type or a hash. Without a linkage name, it gives no scope. */
static bool is_same_function(const char *ours, char *theirs)
{
	if (strstr(theirs, ours))
		return true;
	if (strstr(theirs, "::"))
		return false;
	theirs[strcspn(theirs, "<[")] = '\0';
	return strstr(ours, theirs);
}

/* `theirs` is FILE:LINE:COLUMN, and may have `..` in it. */
static bool is_same_line(const struct profile_line *ours, char *theirs)
{
	*strrchr(theirs, ':') = '\0';

	char *colon = strrchr(theirs, ':');

	*colon = '\0';
	if (ours->line != strtol(colon + 1, NULL, 10))
		return false;
	if (!ours->line)
		return true;
	return strstr(theirs, "./") ? strcmp(basename(ours->file), basename(theirs)) == 0
				    : strcmp(ours->file, theirs) == 0;
}

/* Returns how many of the lines are of inlined functions. */
static size_t check_address(struct source *source, uint64_t vaddr, FILE *judge)
{
	static const struct profile_line none;
	const struct profile_line *lines;
	size_t count = source_lines_at(source, vaddr, &lines);

	lines = count ? lines : &none;
	count = count ? count : 1;
	for (size_t i = 0; i < count; i++) {
		char *theirs = next_line(judge);

		assert_true((lines[i].inlined != NULL) == (i + 1 < count));
		if (!*theirs || (lines[i].inlined && !is_same_function(lines[i].inlined, theirs)))
			fail_msg("%#lx is in '%s', not in %s", vaddr, theirs, lines[i].inlined);
		if (!is_same_line(&lines[i], theirs = next_line(judge)))
			fail_msg("%#lx is at %s, not at %s:%d", vaddr, theirs, lines[i].file,
				 lines[i].line);
	}
	if (*next_line(judge))
		fail_msg("%#lx is in more than %zu functions", vaddr, count);
	return count - 1;
}

/* At every byte of the functions whose symbols fit the regular expression. */
static void agrees_in(struct image *image, const char *reference, const char *functions)
{
	struct source *source = source_open(image);
	size_t inlined = 0;

	need("llvm-symbolizer");
	sh("nm -S -t d %s | awk '$3 ~ /^[TtWw]$/ && $4 ~ /%s/"
	   "{ for (i = 0; i < $2; i++) print $1 + i }' >asked &&"
	   "llvm-symbolizer --no-demangle -e %s <asked | c++filt -i >judged",
	   reference, functions, reference);

	FILE *asked = fopen("asked", "r"), *judge = fopen("judged", "r");

	for (char text[32]; fgets(text, sizeof(text), asked);)
		inlined += check_address(source, strtoull(text, NULL, 10), judge);
	assert_true(inlined > 0);
	assert_null(source_problem(source));
	fclose(asked);
	fclose(judge);
	source_close(source);
	image_close(image);
}

static void says(const char *path, const char *spec, const char *part)
{
	assert_contains(ask(path, spec)->said, part);
}

/* The judge reads `reference`, which has the same code. */
static void is_read_as(const char *path, const char *reference)
{
	agrees_in(open_image(path), reference, ".");
	says(path, "geo::mix",
	     "geo::mix(long) was also inlined into other_host(long): those calls");
	says(path, "geo::hidden", "inlined into every caller");
}

static void is_read(const char *compiler)
{
	build(compiler, "prog");
	is_read_as("prog", "prog");
}

/* Allocated: each inlined name, a line each; then the problem. */
static char *all_that_is_told(const char *path, size_t *addresses_with_lines)
{
	struct image *image = open_image(path);
	struct source *source = source_open(image);
	struct image_range text = image_section(image, ".text");
	char *told = alloc_zeroed(OUTPUT_BYTES, 1);
	const struct profile_line *lines;

	*addresses_with_lines = 0;
	for (uint64_t vaddr = text.start; vaddr < text.end; vaddr++) {
		size_t count = source_lines_at(source, vaddr, &lines);

		*addresses_with_lines += count > 0;
		for (size_t i = 0; i + 1 < count; i++) {
			char *line = alloc_printf("%s\n", lines[i].inlined);

			if (!strstr(told, line))
				add_to(told, "%s", line);
			free(line);
		}
	}
	add_to(told, "%s", source_problem(source) ? source_problem(source) : "");
	source_close(source);
	image_close(image);
	return told;
}

static void has_problem(const char *path, bool has_lines, const char *part)
{
	size_t count;
	char *told = all_that_is_told(path, &count);

	assert_contains(told, part);
	assert_true((count > 0) == has_lines);
	free(told);
}

static void gcc_s_dwarf_is_read_with_cold_pieces_and_lto(void **state)
{
	assert_contains(sh("nm plain"), ".cold");
	is_read_as("plain", "plain");
	is_read("g++ " FLAGS " -gdwarf-4");
	build("g++ " FLAGS " -flto", "prog");
	agrees_in(open_image("prog"), "prog", ".");
	says("prog", "geo::mix", "also inlined into other_host(long)");
}

static void clang_s_dwarf_is_read_for_both_machines(void **state)
{
	is_read("clang++ " FLAGS " -gdwarf-5 -gdwarf64 -ffunction-sections");
	is_read("clang++ " FLAGS " -gdwarf-4 --target=aarch64-linux-gnu -fuse-ld=lld");
}

static void compressed_and_separate_debug_files_are_read(void **state)
{
	static const char *const methods[] = { "zlib", "zlib-gnu", "zstd" };

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		sh("objcopy --only-keep-debug --compress-debug-sections=%s plain packed.debug &&"
		   "objcopy -S --add-gnu-debuglink=packed.debug plain packed",
		   methods[i]);
		is_read_as("packed", "plain");

		struct image *image = open_image("packed");
		char *file;

		/* This is libdw's answer. */
		assert_true(image_source(image, address_of("plain", "main"), &file, &(int){ 0 }));
		assert_contains(file, "inlines.cpp");
		free(file);
		image_close(image);
	}
}

static void what_dwz_has_moved_is_read_or_missed(void **state)
{
	need("dwz");
	for (int version = 4; version <= 5; version++) {
		sh("cp plain one && cp plain two && dwz %s -m common one two",
		   version == 5 ? "--dwarf-5" : "");
		is_read_as("one", "plain");
		sh("rm common");
		has_problem("one", true, "without common, which is missing");
	}
}

static void split_dwarf_is_read_from_files_and_packages(void **state)
{
	is_read_as("split", "plain");
	build("g++ " FLAGS " -gsplit-dwarf -gdwarf-4", "four");
	is_read_as("four", "plain");
	sh("dwp -e four && rm four-*.dwo");
	is_read_as("four", "plain");
	need("llvm-dwp");
	sh("clang++ -O2 -g -gdwarf-5 -gsplit-dwarf -c " SOURCES " && g++ " FLAGS
	   " -o five inlines*.o &&"
	   "llvm-dwp -e five -o five.dwp && rm inlines*.dwo");
	is_read_as("five", "five");
}

static void a_dwo_file_is_found_under_the_root_or_beside_the_program(void **state)
{
	struct image *image;
	char *why;

	sh("mkdir -p root$SCRATCH moved && cp split split-*.dwo moved && mv split-*.dwo "
	   "root$SCRATCH");
	is_read_as("moved/split", "plain");

	int root_fd = open("root", O_PATH);

	assert_int_equal(image_open(open("split", O_RDONLY), "/split", root_fd, &image, &why), 0);
	agrees_in(image, "plain", ".");
	close(root_fd);

	sh("mkfifo split-inlines.dwo && cp moved/split-inlines.dwo split-inlines_other.dwo");
	has_problem("split", true, ".dwo, which is missing or from another build");
	assert_string_equal(ask("split", "geo::mix")->said, "");
	sh("rm split-*.dwo && cp moved/*.dwo .");
}

static void a_discarded_function_claims_no_address(void **state)
{
	build("g++ " FLAGS " -ffunction-sections -Wl,--gc-sections -DDISCARDED", "with");
	build("g++ " FLAGS " -ffunction-sections -Wl,--gc-sections", "without");
	is_read_as("with", "without");
}

static void an_inlined_function_has_the_name_that_its_symbol_would_have(void **state)
{
	size_t count = 0;
	char *told = all_that_is_told("plain", &(size_t){ 0 }), *rest;

	build("g++ " FLAGS " -O0 -DINLINE=inline", "outlined");

	const char *symbols = sh("nm -C outlined");

	for (char *name = strtok_r(told, "\n", &rest); name; name = strtok_r(NULL, "\n", &rest)) {
		char *line = alloc_printf(" %s\n", name);

		assert_contains(symbols, line);
		free(line);
		count++;
	}
	/* Three from the header, three methods, two lambdas and two other local functions. */
	assert_int_equal(count, 10);
	free(told);
}

static void file_of_main_is(const char *flags, const char *expected)
{
	sh("cd build && gcc -g %s -shared -nostdlib -o ../paths ./../src/a.c", flags);

	struct image *image = open_image("paths");
	struct source *source = source_open(image);
	const struct profile_line *lines;

	assert_int_equal(source_lines_at(source, address_of("paths", "main"), &lines), 1);
	assert_string_equal(lines[0].file, expected);
	source_close(source);
	image_close(image);
}

static void a_path_is_as_whole_and_as_short_as_can_be_known(void **state)
{
	sh("mkdir build src && echo 'int main(void) { return 0; }' >src/a.c");
	file_of_main_is("-gdwarf-4 -fdebug-prefix-map=$SCRATCH=/home/me", "/home/me/src/a.c");
	file_of_main_is("-gdwarf-5 -fdebug-prefix-map=$SCRATCH=.", "src/a.c");
	file_of_main_is("-gdwarf-5 -fdebug-prefix-map=$PWD=/lib", "/lib/./../src/a.c");
}

static void very_deep_inlining_keeps_both_ends(void **state)
{
	sh("(echo 'static volatile int v; static inline void f0(void) { v = 1; }'; seq 100 | awk "
	   "'{ print "
	   "\"static inline void f\" $1 \"(void) { f\" $1 - 1 \"(); }\" }';"
	   "echo 'void top(void) { f100(); }') | gcc -O2 -g -shared -nostdlib -o deep -xc -");

	struct image *image = open_image("deep");
	struct source *source = source_open(image);
	const struct profile_line *lines;
	uint64_t vaddr = address_of("deep", "top");

	assert_int_equal(source_lines_at(source, vaddr, &lines), MAX_INLINE_DEPTH);
	assert_string_equal(lines[0].inlined, "f0");
	assert_string_equal(lines[MAX_INLINE_DEPTH - 2].inlined, "f100");
	assert_int_equal(lines[MAX_INLINE_DEPTH - 1].line, 102);
	source_close(source);
	image_close(image);
}

static void missing_or_overwritten_dwarf_gives_a_reason_and_no_lines(void **state)
{
	sh("strip -g -o lean plain && cp plain changing");
	has_problem("lean", false, "has no debug information: build it with -g");

	struct image *image = open_image("changing");
	struct source *source = source_open(image);
	const struct profile_line *lines;
	uint64_t vaddr = address_of("plain", "main");

	assert_true(source_lines_at(source, vaddr, &lines) > 0);
	sh("cat lean >changing");
	assert_int_equal(source_lines_at(source, vaddr, &lines), 0);
	assert_contains(source_problem(source), "overwritten");
	source_close(source);
	image_close(image);
}

static void damage(const char *path)
{
	struct elf_file file;
	int fd = open(path, O_RDWR);

	assert_true(elf_file_open(&file, fd));
	for (int left = 6; left > 0;) {
		const struct section *section = &file.sections[random() % file.section_count];
		uint8_t byte = random() % 4 ? random() : 0xff;

		if (!starts_with(section->name, ".debug_") || !section->bytes.size)
			continue;
		assert_int_equal(pwrite(fd, &byte, 1,
					section->header.sh_offset + random() % section->bytes.size),
				 1);
		left--;
	}
	elf_file_close(&file);
}

/* The sanitizers are the judges. */
static void damaged_dwarf_is_read_within_its_bounds(void **state)
{
	size_t with_lines = 0, count;
	struct inlinees found;

	srandom(1);
	for (int i = 0; i < MUTANTS; i++) {
		if (i % 5 == 0)
			sh("cp plain mutant");
		damage("mutant");
		free(all_that_is_told("mutant", &count));
		with_lines += count > 0;

		struct image *image = open_image("mutant");

		inliners_by_name(image, NULL, 0, &found);
		inlinees_free(&found);
		image_close(image);
	}
	assert_true(with_lines > MUTANTS / 2);
}

static void cpp_names_are_explained_as_they_are_typed(void **state)
{
	says("plain", "geo::scale(long)", "geo::scale(long) was inlined into every caller");
	says("plain", "scale", "geo::scale(long) was inlined into every caller");
	says("plain", "Box::get",
	     "Box<unsigned long>::get() const & was inlined into every caller, "
	     "and those calls are not counted; measure host(long) instead");
	says("plain", "geo::hid*", "measure host(long) instead");
	says("plain", "mix", "did you mean");
	says("plain", "geo::twice", "geo::twice<double>(double) was inlined into every caller");
	assert_string_equal(ask("plain", "geo::twice<int>")->said, "");
	assert_null(strstr(ask("plain", "other::hidden")->said, "inlined into"));
}

static void warns_across(const char *first, const char *second)
{
	struct specs *specs = one_spec("geo::mix");
	struct image *image = open_image(first);
	struct notes notes = { 0 };
	struct matches matches;

	assert_int_equal(specs_match(specs, image, &matches, &notes), 0);
	assert_int_equal(notes.count, 0);
	matches_free(&matches);
	image_close(image);
	assert_contains(outcome_of(specs, open_image(second))->said,
			"in other.so, geo::mix was inlined into other_host(long): those calls");
}

static void a_copy_in_another_module_is_warned_of(void **state)
{
	sh("g++ -O2 -g -fPIC -shared -nostdlib -o other.so $FIXTURES/inlines_other.cpp &&"
	   "strip -g -o lean plain");
	warns_across("other.so", "lean");
	warns_across("lean", "other.so");
}

static void long_names_of_callers_are_shortened_and_told_apart(void **state)
{
	sh("echo 'volatile int v; static void leaf() { v = 1; } struct L;"
	   "template <class T> struct Host { void operator<<(T) { leaf(); } };"
	   "template struct Host<L *>; template struct Host<L **>;' |"
	   "g++ -O2 -g -DL=L%060d -fPIC -shared -nostdlib -o long -xc++ -",
	   0);
	says("long", "leaf",
	     "measure Host<..>::operator<<(..) and Host<..*>::operator<<(..) instead");
	assert_int_equal(ask("long", "Host<..>::operator<<(..)")->count, 2);
}

/* With no time at all. Returns how many callers were found. */
static size_t search_large(const char *padding_flags, bool *may_have_more)
{
	sh("g++ -O2 -g -fno-merge-debug-strings %s -c padding.cpp &&"
	   "g++ " FLAGS " -o large first.o padding.o last.o",
	   padding_flags);

	struct image *image = open_image("large");
	struct matches matches = {
		&(struct match){ .vaddr = address_of("large", "geo::mix(long)") }, 1
	};
	struct inlinees found;
	size_t item;

	inliners_of_matches(image, &matches, 1, &found, &item);

	size_t count = found.items[item].caller_count;

	*may_have_more = found.items[item].may_have_more;
	inlinees_free(&found);
	image_close(image);
	return count;
}

static void of_large_dwarf_the_units_that_use_the_header_are_searched(void **state)
{
	bool may_have_more;

	sh("g++ -O2 -g -c -o first.o $FIXTURES/inlines.cpp &&"
	   "g++ -O2 -g -c -o last.o $FIXTURES/inlines_other.cpp &&"
	   "(echo 'enum E {'; seq -f 'e%%050000g,' 90; echo '} e;') >padding.cpp");
	assert_int_equal(search_large("", &may_have_more), 1);
	assert_false(may_have_more);
	says("large", "geo::mix", "also inlined into other_host(long):");
	sh("echo 'long use(long x) { return geo::scale(x); }' >>padding.cpp");
	assert_int_equal(search_large("-include $FIXTURES/inlines.h", &may_have_more), 0);
	assert_true(may_have_more);
}

static void rust_s_inlined_functions_are_told(void **state)
{
	need("rustc");
	sh("rustc -O -g -C prefer-dynamic -C split-debuginfo=packed -o rust $FIXTURES/inlines.rs");
	agrees_in(open_image("rust"), "rust", ".");
	says("rust", "inlines::both",
	     "also inlined into inlines::host: those calls are not counted; "
	     "mark it #[inline(never)]");
	says("rust", "inlines::Square::area", "inlined into every caller");
}

static void go_s_table_tells_what_its_dwarf_does(void **state)
{
	need("go");
	sh("GOFLAGS= go build -ldflags=-compressdwarf=false -o go $FIXTURES/inlines*.go &&"
	   "strip -o go-bare go");
	agrees_in(open_image("go-bare"), "go", "^(main.(host|middle)|runtime.mallocgc)$");
	agrees_in(open_image("go"), "go", "^(main.host|c_host)$");
	says("go-bare", "main.middle",
	     "also inlined into main.host: those calls are not counted; mark it //go:noinline");
	says("go-bare", "main.(*counter).add", "measure main.middle and main.host instead");
	says("go", "c_leaf", "measure c_host");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gcc_s_dwarf_is_read_with_cold_pieces_and_lto),
		cmocka_unit_test(clang_s_dwarf_is_read_for_both_machines),
		cmocka_unit_test(compressed_and_separate_debug_files_are_read),
		cmocka_unit_test(what_dwz_has_moved_is_read_or_missed),
		cmocka_unit_test(split_dwarf_is_read_from_files_and_packages),
		cmocka_unit_test(a_dwo_file_is_found_under_the_root_or_beside_the_program),
		cmocka_unit_test(a_discarded_function_claims_no_address),
		cmocka_unit_test(an_inlined_function_has_the_name_that_its_symbol_would_have),
		cmocka_unit_test(a_path_is_as_whole_and_as_short_as_can_be_known),
		cmocka_unit_test(very_deep_inlining_keeps_both_ends),
		cmocka_unit_test(missing_or_overwritten_dwarf_gives_a_reason_and_no_lines),
		cmocka_unit_test(damaged_dwarf_is_read_within_its_bounds),
		cmocka_unit_test(cpp_names_are_explained_as_they_are_typed),
		cmocka_unit_test(a_copy_in_another_module_is_warned_of),
		cmocka_unit_test(long_names_of_callers_are_shortened_and_told_apart),
		cmocka_unit_test(of_large_dwarf_the_units_that_use_the_header_are_searched),
		cmocka_unit_test(rust_s_inlined_functions_are_told),
		cmocka_unit_test(go_s_table_tells_what_its_dwarf_does),
	};

	return cmocka_run_group_tests(tests, set_up, remove_scratch_folder);
}
