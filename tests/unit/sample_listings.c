/* Which source and which instructions a profile holds. */
#include <sys/stat.h>

#include "code/aarch64_text.h"
#include "core/profile_json.h"
#include "core/rights.h"
#include "core/str.h"
#include "core/text.h"
#include "engine/stacks/listings.h"
#include "engine/stacks/source_text.h"
#include "profile/tree.h"
#include "profile/tree_lines.h"
#include "symbols.h"
#include "symbols/elf/source_file.h"

#define NOBODY 65534
#define SOURCE                                                                                     \
	"#include <stdio.h>\n\nint twice(int n)\n{\n\tputs(\"a\");\n\treturn 2 * n;\n}\n\n"        \
	"int main(int count, char **words)\n{\n\treturn twice(count) + 1;\n}\n"

static int build_program(void **state)
{
	if (enter_scratch_folder(state) || chmod(".", 0755))
		return -1;
	umask(022);
	sh("cat >a.c <<'END'\n%sEND\ngcc -o prog a.c", SOURCE);
	return 0;
}

static struct image *find_image(void *image, const char *module)
{
	return image;
}

struct sampled {
	struct profile profile;
	struct tree_builder builder;
	struct image *image;
};

static void start(struct sampled *sampled)
{
	*sampled = (struct sampled){ .profile.sampling.event = alloc_string("cpu-clock"),
				     .image = open_image("prog") };
	tree_builder_open(&sampled->builder, &sampled->profile.sampling.by_address,
			  (const char *[]){ "samples" }, 1);
}

/* In a file of the scratch folder, or without a line. */
static void sample(struct sampled *sampled, const char *name, uint64_t offset, const char *file,
		   int line, uint64_t samples)
{
	const struct symbol *symbol = image_find(sampled->image, name, NULL);
	char *path = file ? alloc_printf("%s/%s", getenv("SCRATCH"), file) : NULL;
	const struct profile_frame frame = { .name = (char *)name,
					     .module = (char *)"prog",
					     .vaddr = symbol ? symbol->vaddr : 0,
					     .instruction_vaddr =
						     symbol ? symbol->vaddr + offset : 0,
					     .lines = &(struct profile_line){ NULL, path, line },
					     .line_count = path != NULL };
	struct tree_builder *builder = &sampled->builder;

	tree_add_values(builder,
			tree_add_path(builder, NO_PARENT, tree_copy_frame(builder, &frame),
				      tree_add_task(builder, 1, 1, NULL, NULL)),
			&samples);
	free(path);
}

static const struct profile_listing *list(struct sampled *sampled, size_t count)
{
	struct profile_sampling *sampling = &sampled->profile.sampling;

	tree_builder_close(&sampled->builder);
	tree_lines(&sampling->by_address, 0, &sampling->tree);
	listings_make(sampling, true, find_image, sampled->image, &sampled->profile.warnings);
	assert_int_equal(sampling->listing_count, count);
	return sampling->listings;
}

static void finish(struct sampled *sampled)
{
	image_close(sampled->image);
	profile_free(&sampled->profile);
}

static void assert_lists(const struct profile_listing *listing, const char *wanted)
{
	struct text_buffer seen;

	text_buffer_open(&seen);
	for (size_t i = 0; i < listing->text_count; i++) {
		if (listing->file)
			fprintf(seen.stream, "%d:%s\n", (int)listing->texts[i].place,
				listing->texts[i].text);
		else
			fprintf(seen.stream, "%x\n", (unsigned)listing->texts[i].place);
	}
	assert_string_equal(text_buffer_close(&seen), wanted);
	free(seen.text);
}

static void a_function_is_listed_from_its_heading_to_its_end(void **state)
{
	struct sampled sampled;

	start(&sampled);
	sample(&sampled, "twice", 4, "a.c", 5, 10);
	assert_lists(list(&sampled, 1), sh("grep -n '' a.c | sed -n 3,7p"));
	assert_int_equal(sampled.profile.warnings.count, 0);
	finish(&sampled);
}

static void headings_and_ends_are_found_in_each_language(void **state)
{
	/* The sample is at `@`, and the function is all but the first and the last line. */
	static const char *const cases[][2] = {
		{ "ns::Map<int>::find(char const*) const",
		  "  int find(int);\n  int find(const char *k) const\n  {\n    if (k) {\n      "
		  "@find(k + 1);\n    }\n  }\n};" },
		{ "Vec::operator[](unsigned long)",
		  "\n\tint &operator[](size_t i) {\n\t\t@\n\t}\n}" },
		{ "<a::B as core::Iterator>::next",
		  "impl B {\n    fn next<T>(&self) {\n        // next(1)\n        @\n    }\n}" },
		{ "main.(*T).Run", "}\nfunc (t *T) Run(\n\ta int,\n) {\n\t@\n}\n\n" },
		{ "step.isra.0", "static int\r\nstep (int n)\r\n{\r\nout:\r\n  @\r\n}\r\n\r\n" },
		{ "get()", "\nint get() { return @; }\n}" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct source_text text;
		size_t first = 0;

		source_text_open(&text, alloc_string(cases[i][1]));
		while (!strchr(text.lines[first], '@'))
			first++;

		size_t last = first;

		assert_true(source_text_widen(&text, cases[i][0], &first, &last));
		assert_int_equal(first, 1);
		assert_int_equal(last, text.count - 2);
		assert_false(source_text_widen(&text, "other", &first, &last));
		source_text_free(&text);
	}
}

static void a_long_function_keeps_what_is_around_its_samples_and_long_lines_are_cut(void **state)
{
	struct sampled sampled;

	sh("{ echo 'void f(void) {'; seq -f ' %%g;' 2 299; printf ' '; printf 'é%%.0s' $(seq 500); "
	   "echo; seq -f ' %%g;' 301 2000; echo }; } >long.c");
	start(&sampled);
	sample(&sampled, "f", 0, "long.c", 300, 10);
	sample(&sampled, "f", 0, "long.c", 1500, 10);

	const struct profile_listing *listing = list(&sampled, 1);

	assert_string_equal(listing->texts[0].text, "void f(void) {");
	assert_in_range(listing->text_count, 15, 300);
	for (size_t i = 1; i < listing->text_count; i++) {
		const struct profile_text *text = &listing->texts[i];

		if (text->place == 300)
			assert_string_equal(text->text,
					    sh("printf ' '; printf 'é%%.0s' $(seq 98); printf …"));
		else
			assert_int_equal(strtol(text->text, NULL, 10), text->place);
	}
	assert_non_null(strstr(sampled.profile.warnings.lines[0], "long.c is newer than prog"));
	finish(&sampled);
}

static void without_its_source_a_function_has_the_instructions_that_objdump_finds(void **state)
{
	static const char *const files[] = { NULL, "missing.c", "a.c" };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		struct sampled sampled;
		bool names_callee = false;

		start(&sampled);
		/* The file that is there is too short to be the one that was compiled. */
		sample(&sampled, "twice", 13, files[i], 99, 10);
		sample(&sampled, "twice", 27, files[i], 99, 10);

		const struct profile_listing *listing = list(&sampled, 1);

		assert_lists(listing, sh("objdump --disassemble=twice --no-show-raw-insn prog | "
					 "sed -n 's/^ *\\([0-9a-f]*\\):.*/\\1/p'"));
		for (size_t j = 0; j < listing->text_count; j++)
			names_callee |= strstr(listing->texts[j].text, " <puts>") != NULL;
		assert_true(names_callee);
		finish(&sampled);
	}
}

static size_t saved_size(const struct profile *profile)
{
	struct text_buffer json;

	profile_write_json(text_buffer_open(&json), profile);
	free(text_buffer_close(&json));
	return json.length;
}

static void the_hottest_functions_take_the_room_within_three_times_the_size(void **state)
{
	const int count = 400, lines = 22;
	struct sampled sampled;

	sh("terms=$(seq 20); for i in $(seq 0 %d); do echo \"void f$i(void) {\"; printf '\\tx += y "
	   "* z + %%s;\\n' $terms; echo }; done >many.c",
	   count - 1);
	start(&sampled);
	for (int i = 0; i < count; i++) {
		char *name = alloc_printf("f%d", i);

		sample(&sampled, name, 0, "many.c", i * lines + 10, (uint64_t)(count - i));
		free(name);
	}

	const struct profile_listing *listing = list(&sampled, 1);
	struct profile without = { .sampling = { .event = (char *)"",
						 .tree = sampled.profile.sampling.tree } };

	assert_in_range(saved_size(&sampled.profile), 2 * saved_size(&without),
			3 * saved_size(&without));
	assert_int_equal(listing->texts[10 * lines - 1].place, 10 * lines);
	assert_in_range(listing->texts[listing->text_count - 1].place, 1, count * lines / 2);
	finish(&sampled);
}

/* A copy of the program that `owner` has, with `root` for its target's root folder. */
static struct image *open_owned(int owner, const char *root)
{
	struct image *image;
	char *why;

	sh("cp prog owned && chown %d:%d owned", owner, owner);

	int root_fd = root ? open(root, O_PATH | O_CLOEXEC) : -1;

	assert_int_equal(
		image_open(open("owned", O_RDONLY | O_CLOEXEC), "owned", root_fd, &image, &why), 0);
	if (root)
		close(root_fd);
	return image;
}

static bool reads(struct image *image, const char *name)
{
	char *path =
		*name == '/' ? alloc_string(name) : alloc_printf("%s/%s", getenv("SCRATCH"), name);
	bool is_newer;
	char *text = source_file_read(image, path, &is_newer);

	free(path);
	free(text);
	return text != NULL;
}

static void only_regular_files_that_look_like_source_are_read(void **state)
{
	struct image *image = open_image("prog");

	sh("mkfifo fifo.c && mkdir folder.c include && cp prog binary.c && cp a.c notes && cp a.c "
	   "include/vector && ln -s notes link.c && ln -s a.c alias.c && ln -s /dev/zero zero.c && "
	   "truncate -s 1G huge.c");
	assert_true(reads(image, "a.c") && reads(image, "alias.c") &&
		    reads(image, "include/vector"));
	for (const char *const *name = STRINGS("fifo.c", "folder.c", "binary.c", "notes", "link.c",
					       "zero.c", "huge.c");
	     *name; name++)
		assert_false(reads(image, *name));
	image_close(image);
}

static void a_file_is_read_only_if_the_owner_the_target_and_the_invoker_may(void **state)
{
	const struct account nobody = { .user = NOBODY, .group = NOBODY }, root = { 0 };
	const struct account other = { .user = NOBODY - 1, .group = NOBODY - 1 };

	if (geteuid() != 0)
		skip();
	sh("mkdir -m 700 closed && mkdir box && cp a.c closed && cp a.c box/inside.c && ln -s "
	   "closed/a.c around.c && install -m 600 a.c secret.c && install -m 600 -o %d a.c "
	   "theirs.c",
	   NOBODY);

	struct image *image = open_owned(NOBODY, "box");

	assert_true(reads(image, "a.c") && reads(image, "theirs.c") && reads(image, "/inside.c"));
	assert_false(reads(image, "secret.c") || reads(image, "closed/a.c") ||
		     reads(image, "around.c"));
	image_close(image);

	image = open_owned(0, "box");
	assert_true(reads(image, "a.c"));
	assert_false(reads(image, "secret.c"));
	image_close(image);

	image = open_owned(0, "/");
	assert_true(reads(image, "secret.c") && reads(image, "closed/a.c"));
	assert_int_equal(rights_set_invoker(&nobody), 0);
	image_set_account(image, &root);

	bool reads_own = reads(image, "theirs.c"), reads_secret = reads(image, "secret.c");

	image_set_account(image, &other);

	bool reads_for_other = reads(image, "theirs.c");

	rights_set_invoker(NULL);
	assert_true(reads_own);
	assert_false(reads_secret || reads_for_other);
	image_close(image);
}

static void arm64_instructions_read_as_they_were_given_to_the_assembler(void **state)
{
	struct text_buffer seen;
	uint32_t word;

	sh("sed '/inst/!s/ 0x/ start+0x/; 1i start:' $FIXTURES/instructions_aarch64.txt | clang "
	   "--target=aarch64-linux-gnu -march=armv8.5-a -x assembler -nostdlib -static "
	   "-fuse-ld=lld -Wl,--build-id=none,-e0,-Ttext=0,--oformat=binary -o code -");

	FILE *code = fopen("code", "re");

	text_buffer_open(&seen);
	for (uint64_t vaddr = 0; fread(&word, sizeof(word), 1, code); vaddr += sizeof(word)) {
		aarch64_print(seen.stream, word, vaddr);
		fputc('\n', seen.stream);
	}
	fclose(code);
	assert_string_equal(text_buffer_close(&seen), sh("cat $FIXTURES/instructions_aarch64.txt"));
	free(seen.text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_is_listed_from_its_heading_to_its_end),
		cmocka_unit_test(headings_and_ends_are_found_in_each_language),
		cmocka_unit_test(
			a_long_function_keeps_what_is_around_its_samples_and_long_lines_are_cut),
		cmocka_unit_test(
			without_its_source_a_function_has_the_instructions_that_objdump_finds),
		cmocka_unit_test(the_hottest_functions_take_the_room_within_three_times_the_size),
		cmocka_unit_test(only_regular_files_that_look_like_source_are_read),
		cmocka_unit_test(a_file_is_read_only_if_the_owner_the_target_and_the_invoker_may),
		cmocka_unit_test(arm64_instructions_read_as_they_were_given_to_the_assembler),
	};

	return cmocka_run_group_tests(tests, build_program, remove_scratch_folder);
}
