/*
 * libFuzzer's entry to the parsers of --key, --where, --show and --span, and of a USDT probe's
 * arguments. Each line is tried as all of them, and bound to a function of the fuzzer itself, which
 * has DWARF. Pass -close_fd_mask=2.
 */
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "symbols/values/binder.h"
#include "symbols/values/usdt_argument.h"

#define MAX_LINES 8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool promise)
{
	if (!promise)
		abort();
}

/* The probes and the hook rely on these bounds. */
static void check_path(const struct value_path *path)
{
	require(path->load_count <= MAX_LOADS && path->bits && path->first_bit + path->bits <= 64);
	require(!path->load_count ||
		(path->bytes <= 8 && path->first_bit + path->bits <= 8 * path->bytes));
	require(path->base_register < 32 && path->shift <= 3);
	require(path->index_register < 32 || path->index_register == REGISTER_NONE);
}

static void check_reader(const struct value_reader *reader)
{
	if (reader->type)
		check_path(&reader->path);
	if (reader->type == VALUE_COUNTED)
		check_path(&reader->length);
}

static struct image *open_self(void)
{
	static struct image *image;

	if (!image)
		require(!image_open(open("/proc/self/exe", O_RDONLY), "self", -1, &image,
				    &(char *){ 0 }));
	return image;
}

static void read_arguments(struct image *image, const char *arguments)
{
	struct image_info *info = (struct image_info *)image_info(image);
	unsigned own = info->machine;
	struct usdt_argument argument;
	struct value_path path;

	while (usdt_next_argument(&arguments, &argument)) {
		for (int is_arm64 = 0; is_arm64 <= 1; is_arm64++) {
			info->machine = is_arm64 ? EM_AARCH64 : EM_X86_64;
			if (usdt_argument_path(image, &argument, &path))
				check_path(&path);
		}
	}
	info->machine = own;
}

static void bind_all(struct specs *specs, struct image *image)
{
	struct value_place place = { image, image_find(image, "binder_bind", NULL)->vaddr,
				     .kind = PLACE_FUNCTION };
	struct binder *binder = binder_new(specs);
	struct typed_values typed;
	struct notes messages = { 0 };
	uint32_t id = binder_bind(binder, "f", &(struct option_set){ 0 }, &place, 1, &typed);
	const struct value_rules *rules = &binder_tables(binder)->rules[id ? id - 1 : 0];

	check_reader(&rules->key);
	for (size_t i = 0; i < rules->shown_count; i++)
		check_reader(&rules->shown[i]);
	for (size_t i = 0; i < rules->condition_count; i++)
		check_reader(&rules->conditions[i].reader);
	binder_check(binder, false, &messages);
	require(id || messages.count);
	notes_free(&messages);
	binder_free(binder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = memcpy(alloc_zeroed(size + 1, 1), data, size), *rest = text;
	struct specs *values = specs_new(), *spans = specs_new();

	for (int i = 0; rest && i < MAX_LINES; i++) {
		char *line = alloc_string(strsep(&rest, "\n"));

		for (enum value_use use = USE_KEY; use <= USE_SHOW; use++)
			specs_add_value(values, use, line);
		specs_add_span(spans, line);
		read_arguments(open_self(), line);
		free(line);
	}
	if (specs_have_values(values))
		bind_all(values, open_self());
	specs_free(values);
	specs_free(spans);
	free(text);
	return 0;
}
