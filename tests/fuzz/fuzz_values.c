/*
 * libFuzzer's entry to the parsers of --key, --where, --show and --span, and of a USDT probe's
 * arguments. The input is tried as all of them, and compiled for a function of the fuzzer itself,
 * which has DWARF. Pass -close_fd_mask=2.
 */
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "symbols/names/specs.h"
#include "symbols/values/compile.h"
#include "symbols/values/usdt_argument.h"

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

static void compile(struct image *image, const struct value_option *option, bool suggests)
{
	struct value_place place = { image, image_find(image, "binder_bind", NULL)->vaddr,
				     .kind = PLACE_FUNCTION };
	struct compiled compiled;
	const struct value_reader *reader = &compiled.condition.reader;

	value_compile(&place, option, suggests, &compiled);
	require(compiled.problem || reader->type);
	if (!compiled.problem)
		check_path(&reader->path);
	if (!compiled.problem && reader->type == VALUE_COUNTED)
		check_path(&reader->length);
	free(compiled.problem);
	free(compiled.caveat);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = memcpy(alloc_zeroed(size + 1, 1), data, size);
	struct specs *specs = specs_new();
	struct value_option option;

	for (enum value_use use = USE_KEY; use <= USE_WHERE; use++) {
		if (value_option_parse(&option, use, text) != 0)
			continue;
		/* Near misses and symbols take far longer than all the rest. */
		compile(open_self(), &option, size % 16 == 0);
		value_option_free(&option);
	}
	if (size > 1 && (text[1] == '@' || text[2] == '@'))
		read_arguments(open_self(), text);
	specs_add_span(specs, text);
	specs_free(specs);
	free(text);
	return 0;
}
