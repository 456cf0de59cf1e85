/*
 * libFuzzer's entry to everything that reads an ELF file. Seed it with small programs and
 * libraries, and pass -close_fd_mask=2 to silence the refusals.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/alloc.h"
#include "symbols/elf/bytes.h"
#include "symbols/elf/rule.h"
#include "symbols/elf/usdt.h"
#include "symbols/names/match.h"
#include "symbols/source/source.h"
#include "symbols/values/compile.h"

#define MAX_FUNCTIONS 200
#define MAX_COMPILED 30
#define MAX_LOOKUPS 100

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool promise)
{
	if (!promise)
		abort();
}

static void ask_about(struct image *image, uint64_t vaddr)
{
	struct extent extent;
	char *file;

	require(image_is_code(image, vaddr));
	require(image_extent_at(image, vaddr, &extent));
	require(extent.start == vaddr && extent.end > vaddr);
	require(image_bytes(image, vaddr).size >= extent.end - vaddr);
	image_is_mid_frame(image, extent.end - 1);
	rule_at(image, extent.end - 1, &(struct rule){ 0 });
	image_is_plt(image, vaddr);
	if (image_source(image, vaddr, &file, &(int){ 0 }))
		free(file);
}

static void read_lines(struct image *image)
{
	const struct image_range text = image_section(image, ".text");
	uint64_t step = 1 + (text.end - text.start) / MAX_LOOKUPS;
	struct source *source = source_open(image);
	const struct profile_line *lines;

	for (uint64_t i = 0; i < MAX_LOOKUPS; i++) {
		size_t count = source_lines_at(source, text.start + i * step, &lines);

		require(count <= MAX_INLINE_DEPTH);
		for (size_t j = 0; j < count; j++)
			require(lines[j].line >= 0 && (!lines[j].file || *lines[j].file) &&
				(j + 1 < count ? lines[j].inlined && *lines[j].inlined
					       : !lines[j].inlined));
	}
	source_problem(source);
	source_close(source);
}

static void compile_values(const struct value_place *place)
{
	static const char *const texts[] = { "arg1", "retval", "c->hidden->secret", "c->grid[1][2]",
					     "c->x", "color",  "fallback.tag" };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct value_option option;
		struct compiled compiled;

		require(value_option_parse(&option, USE_SHOW, texts[i]) == 0);
		value_compile(place, &option, true, &compiled);
		free(compiled.problem);
		free(compiled.caveat);
		value_option_free(&option);
	}
}

static void read_values(struct image *image, const struct matches *matches)
{
	size_t count;
	struct usdt_probe *probes = usdt_probes(image, &count);

	for (size_t i = 0; i < count && i < MAX_COMPILED; i++)
		compile_values(&(struct value_place){ image, probes[i].vaddr, PLACE_USDT,
						      .usdt_arguments = probes[i].arguments });
	for (size_t i = 0; i < matches->count && i < MAX_COMPILED; i++)
		compile_values(&(struct value_place){ image, matches->items[i].vaddr,
						      .kind = PLACE_FUNCTION });
	free(probes);
}

static void read_everything(struct image *image)
{
	static const char *const texts[] = { "*", "input:0x*", "step", "folded", "geo::area(int)" };
	struct specs *specs = specs_new();
	struct notes notes = { 0 };
	struct matches matches;
	size_t count;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		specs_add(specs, texts[i]);
	require(specs_match(specs, image, &matches, &notes) == 0);
	for (size_t i = 0; i < matches.count && i < MAX_FUNCTIONS; i++)
		ask_about(image, matches.items[i].vaddr);
	read_values(image, &matches);
	read_lines(image);
	specs_explain(specs, &image, 1, &notes);

	const struct slot *slots = image_slots(image, &count);
	for (size_t i = 0; i < count; i++)
		require(image_slot_at(image, slots[i].vaddr) == &slots[i]);
	image_handlers(image);
	image_imports(image, "dlopen");
	image_find_object(image, "_r_debug", &(uint64_t){ 0 });
	matches_free(&matches);
	notes_free(&notes);
	specs_free(specs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", 0);
	struct image *image;
	char *why;

	unsetenv("DEBUGINFOD_URLS");
	require(fd >= 0 && write(fd, data, size) == (ssize_t)size);
	if (image_open(fd, "/nonexistent/input", -1, &image, &why) != 0) {
		free(why);
		return 0;
	}
	read_everything(image);
	image_close(image);
	return 0;
}
