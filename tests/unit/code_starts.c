/* Symbols from another file: which are taken, and which refused. The judge is the unstripped file.
 */
#include "symbols.h"

#include "code/starts.h"
#include "symbols/elf/symbol_files.h"

#define PROGRAM "$FIXTURES/../../targets/relinked.c"
#define BARE "-DFREESTANDING -nostdlib -static -fuse-ld=lld -Wl,--build-id=none"
#define NO_TABLES "-fno-asynchronous-unwind-tables -fno-unwind-tables"

static const char *const compilers[] = {
	"gcc -O2 -fno-toplevel-reorder -Wl,--build-id=none",
	"gcc -O1 -no-pie -Wl,--build-id=none " NO_TABLES,
	"clang --target=aarch64-linux-gnu -O2 -fasynchronous-unwind-tables " BARE,
	"clang --target=aarch64-linux-gnu -O2 " NO_TABLES " " BARE,
};

static char said[OUTPUT_BYTES];

/* The image with that file's symbols; NULL if they are refused, and then `said` tells why. */
static struct image *with_symbols(const char *path, const char *symbols)
{
	struct notes paths = { 0 }, messages = { 0 };
	struct symbol_files *files;
	struct image *image = open_image(path);

	notes_add(&paths, "%s", symbols);
	assert_int_equal(symbol_files_open(&paths, starts_check, &files), 0);
	symbol_files_offer(files, image);
	symbol_files_explain(files, &messages, &messages);
	snprintf(said, sizeof(said), "%s", messages.count ? messages.lines[0] : "");
	if (messages.count) {
		assert_true(image_is_stripped(image));
		image_close(image);
		image = NULL;
	}
	symbol_files_close(files);
	notes_free(&messages);
	notes_free(&paths);
	return image;
}

static struct image *fitting(const char *path, const char *symbols)
{
	struct image *image = with_symbols(path, symbols);

	if (!image)
		fail_msg("%s", said);
	return image;
}

static void is_refused(const char *path, const char *symbols, const char *reason)
{
	assert_null(with_symbols(path, symbols));
	assert_contains(said, reason);
}

/* Each of its functions is one of the unstripped file's, and ends where that does. */
static void assert_true_of(struct image *image, struct image *whole, bool has_all)
{
	size_t count, true_count;
	const struct symbol *symbols = image_symbols(image, &count);

	image_symbols(whole, &true_count);
	for (size_t i = 0; i < count; i++) {
		const struct symbol *same = image_find(whole, symbols[i].name, NULL);

		if (!same || same->vaddr != symbols[i].vaddr ||
		    (has_all && same->size && same->size != symbols[i].size))
			fail_msg("%s is no function of %llu bytes at 0x%llx", symbols[i].name,
				 (unsigned long long)symbols[i].size,
				 (unsigned long long)symbols[i].vaddr);
	}
	if (has_all)
		assert_int_equal(count, true_count);
	image_close(image);
}

static void gives_all(const char *path, const char *symbols, const char *whole_path)
{
	struct image *whole = open_image(whole_path);

	assert_true_of(fitting(path, symbols), whole, true);
	image_close(whole);
}

/* Leaves wholeN and bareN for each compiler. */
static int build_programs(void **state)
{
	int error = enter_scratch_folder(state);

	for (size_t i = 0; !error && i < ARRAY_SIZE(compilers); i++)
		sh("%s -c " PROGRAM " -w -o program.o && %s program.o -o whole%zu && "
		   "%s program.o -s -o bare%zu",
		   compilers[i], compilers[i], i, compilers[i], i);
	return error;
}

static void every_form_of_list_gives_every_function(void **state)
{
	static const char *const commands[] = {
		"nm",
		"nm -S -n",
		"nm -P",
		"nm -A -l",
		"nm -PA",
		"nm -a --synthetic",
		"nm -f sysv",
		"nm --defined-only -r",
		"nm -S whole0 | sed 's/$/\\r/; 1s/^/\\xef\\xbb\\xbf/' #",
		"nm whole0 | iconv -t UTF-16 #",
		"nm whole0 | tr ' ' '\\t' #",
	};

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		sh("exec >list; %s whole0", commands[i]);
		gives_all("bare0", "list", "whole0");
	}
}

static void a_list_serves_with_and_without_unwind_tables_on_both_machines(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
		sh("cp whole%zu whole; cp bare%zu bare; nm whole >plain; nm -S whole >sized", i, i);
		gives_all("bare", "plain", "whole");
		gives_all("bare", "sized", "whole");
	}
}

static void a_list_from_a_slightly_different_build_is_refused(void **state)
{
	static const char *const changes[] = { "GROWN=1", "INSERTED", "SWAPPED" };

	for (size_t i = 0; i < ARRAY_SIZE(compilers) * ARRAY_SIZE(changes); i++) {
		size_t compiler = i / ARRAY_SIZE(changes);
		const char *change = changes[i % ARRAY_SIZE(changes)];

		sh("%s -D%s " PROGRAM " -o other && nm other >plain && nm -S other >sized && "
		   "cp bare%zu bare",
		   compilers[compiler], change, compiler);
		is_refused("bare", "sized", "fits none");
		/* It may have grown into its padding, and left every address as it was. */
		if (*sh("nm whole%zu | diff - plain || true", compiler))
			is_refused("bare", "plain", "fits none");
	}
}

static void write_with_one_moved(const struct symbol *symbols, size_t count, size_t moved, int by)
{
	FILE *list = fopen("list", "w");

	assert_non_null(list);
	for (size_t i = 0; i < count; i++)
		fprintf(list, "%016llx T %s\n",
			(unsigned long long)symbols[i].vaddr + (i == moved ? by : 0),
			symbols[i].name);
	fclose(list);
}

static void no_function_is_ever_taken_to_start_where_none_does(void **state)
{
	static const int distances[] = { -1, 1, 3, 7 };

	for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
		sh("cp whole%zu whole; cp bare%zu bare", i, i);

		struct image *whole = open_image("whole");
		size_t count, tried = 0, refused = 0;
		const struct symbol *symbols = image_symbols(whole, &count);
		int step = image_info(whole)->machine == EM_AARCH64 ? 4 : 1;

		for (size_t moved = 0; moved < count; moved++) {
			for (size_t k = 0; k < ARRAY_SIZE(distances); k++) {
				int by = distances[k] * step;

				if (image_symbols_at(whole, symbols[moved].vaddr + by, NULL))
					continue;
				write_with_one_moved(symbols, count, moved, by);

				struct image *image = with_symbols("bare", "list");

				tried++;
				refused += !image;
				if (image)
					assert_true_of(image, whole, false);
			}
		}
		/* The others become labels: nothing in the file tells where those functions are. */
		assert_true(2 * refused > tried);
		image_close(whole);
	}
}

static void labels_and_tables_in_assembly_are_no_functions(void **state)
{
	sh("clang --target=x86_64-linux-gnu " BARE " $FIXTURES/mixed_x86_64.S -o mixed && "
	   "nm mixed >list && clang --target=x86_64-linux-gnu " BARE
	   " $FIXTURES/mixed_x86_64.S -s -o bare");
	assert_string_equal(outcome_of(one_spec("*"), fitting("bare", "list"))->names,
			    "_start(glob);outer(glob);after_table(glob);");
}

static void a_few_lines_do_not_show_which_file_they_are_of(void **state)
{
	sh("nm whole0 | grep -w small >list");
	is_refused("bare0", "list", "too few");
}

static void a_list_in_decimal_is_refused_as_such(void **state)
{
	sh("nm -t d whole0 >list");
	is_refused("bare0", "list", "hexadecimal");
}

static void an_elf_file_fits_by_its_code_or_else_by_its_addresses(void **state)
{
	sh("objcopy --only-keep-debug whole0 debug && %s -DSWAPPED " PROGRAM " -o other && "
	   "objcopy --only-keep-debug other other.debug",
	   compilers[0]);
	gives_all("bare0", "whole0", "whole0");
	gives_all("bare0", "debug", "whole0");
	is_refused("bare0", "other", "section .text");
	is_refused("bare0", "other.debug", "fits none");
	sh("objcopy --add-symbol edited=.text:1,function,global whole0 edited");
	is_refused("bare0", "edited", "middle of an instruction");
	is_refused("bare0", "whole2", "another kind of CPU");
}

static void a_build_id_must_be_the_same_and_does_not_excuse_other_code(void **state)
{
	sh("build() { gcc -O0 -Wl,--build-id=0x$1 $2 " PROGRAM " -o $3; }; "
	   "build 11111111 -s bare && build 22222222 -g renamed && build 11111111 -DSWAPPED other "
	   "&& "
	   "objcopy --only-keep-debug other other.debug");
	is_refused("bare", "renamed", "its build id is 22222222, and that file's is 11111111");
	is_refused("bare", "other", "differs");
	is_refused("bare", "other.debug", "across two functions");
}

static void demangled_names_are_taken_as_their_symbols_are(void **state)
{
	static const char *const specs[] = { "*", "geo::*", "geo::twice", "geo::area(int,int)",
					     "geo::Box::operator|" };

	sh("g++ -O2 $FIXTURES/demangled.cpp -o cxx && strip cxx -o bare && nm -CS cxx >list");
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		char *expected = alloc_string(ask("cxx", specs[i])->names);

		assert_true(*expected);
		assert_string_equal(outcome_of(one_spec(specs[i]), fitting("bare", "list"))->names,
				    expected);
		free(expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_form_of_list_gives_every_function),
		cmocka_unit_test(a_list_serves_with_and_without_unwind_tables_on_both_machines),
		cmocka_unit_test(a_list_from_a_slightly_different_build_is_refused),
		cmocka_unit_test(no_function_is_ever_taken_to_start_where_none_does),
		cmocka_unit_test(labels_and_tables_in_assembly_are_no_functions),
		cmocka_unit_test(a_few_lines_do_not_show_which_file_they_are_of),
		cmocka_unit_test(a_list_in_decimal_is_refused_as_such),
		cmocka_unit_test(an_elf_file_fits_by_its_code_or_else_by_its_addresses),
		cmocka_unit_test(a_build_id_must_be_the_same_and_does_not_excuse_other_code),
		cmocka_unit_test(demangled_names_are_taken_as_their_symbols_are),
	};

	return cmocka_run_group_tests(tests, build_programs, remove_scratch_folder);
}
