#include "symbols/values/usdt_argument.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/spelling.h"
#include "core/str.h"
#include "symbols/names/expression.h"
#include "symbols/values/path.h"

#define ARM64_PAGE_MASK 0xfff

bool usdt_next_argument(const char **arguments, struct usdt_argument *argument)
{
	const char *start = *arguments + strspn(*arguments, " "), *end = start;
	char *after_size;
	long size = strtol(start, &after_size, 10);

	while (*end && *end != ' ')
		end = *end == '[' || *end == '(' ? spelling_skip_group(end) : end + 1;
	*arguments = end;
	/* The oldest notes give no sizes. */
	*argument =
		(struct usdt_argument){ start, (int)(end - start), WORD_BYTES, .operand = start };
	if (after_size < end && starts_with_any(after_size, STRINGS("@", "f@"))) {
		argument->bytes = size >= -WORD_BYTES && size <= WORD_BYTES ? labs(size) : 0;
		argument->is_signed = size < 0;
		argument->is_float = *after_size == 'f';
		argument->operand = strchr(after_size, '@') + 1;
	}
	return end > start;
}

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (spelling_is_word(text[length]) || text[length] == '.')
		length++;
	return length;
}

static bool accept_word(struct parser *parser, const char *word)
{
	return word_length(parser->at) == strlen(word) && parser_accept(parser, word);
}

static bool take_symbol(struct parser *parser, struct image *image, uint64_t *vaddr)
{
	char *name = alloc_printf("%.*s", (int)word_length(parser->at), parser->at);
	const struct symbol *function = image_find(image, name, NULL);
	bool is_known = image_find_sole_object(image, name, vaddr);

	if (!is_known && function && !image_find(image, name, function)) {
		*vaddr = function->vaddr;
		is_known = true;
	}
	parser_accept(parser, name);
	free(name);
	return is_known;
}

/* A sum of numbers and at most one symbol, which may be empty. */
static bool take_sum(struct parser *parser, struct image *image, struct value_path *path)
{
	*path = path_constant(0);
	while (word_length(parser->at) || *parser->at == '-' || *parser->at == '+') {
		bool is_negative = !parser_accept(parser, "+") && parser_accept(parser, "-");
		uint64_t term;
		char *end;

		if (isdigit((unsigned char)*parser->at)) {
			term = strtoull(parser->at, &end, 0);
			parser->at = end;
		} else if (!is_negative && !path->base && take_symbol(parser, image, &term)) {
			path->base = BASE_MODULE;
		} else {
			return false;
		}
		path->constant = (int64_t)(path->constant + (is_negative ? -term : term));
	}
	return true;
}

/* Reads at the sum. A small constant is an offset, so that a null base is seen as one. */
static bool load(struct value_path *path, unsigned bytes)
{
	int64_t offset = path->base == BASE_REGISTER && path->constant == (int32_t)path->constant
				 ? path->constant
				 : 0;

	path->constant -= offset;
	return path_load(path, offset, bytes);
}

static bool take_x86_register(struct parser *parser, struct value_path *path)
{
	static const char *const low[][5] = {
		{ "rax", "eax", "ax", "al", "ah" }, { "rcx", "ecx", "cx", "cl", "ch" },
		{ "rdx", "edx", "dx", "dl", "dh" }, { "rbx", "ebx", "bx", "bl", "bh" },
		{ "rsp", "esp", "sp", "spl" },      { "rbp", "ebp", "bp", "bpl" },
		{ "rsi", "esi", "si", "sil" },      { "rdi", "edi", "di", "dil" },
	};
	static const char *const suffixes[] = { "", "d", "w", "b" };
	static const uint8_t bits[] = { 64, 32, 16, 8, 8 };

	if (!parser_accept(parser, "%"))
		return false;
	for (unsigned encoding = 0; encoding < 16; encoding++) {
		for (size_t part = 0; part < (encoding < 4 ? 5 : 4); part++) {
			char high[sizeof("r15d")];

			if (encoding >= ARRAY_SIZE(low))
				snprintf(high, sizeof(high), "r%u%s", encoding, suffixes[part]);
			if (!accept_word(parser,
					 encoding < ARRAY_SIZE(low) ? low[encoding][part] : high))
				continue;
			*path = path_register(encoding);
			path->bits = bits[part];
			path->first_bit = part == 4 ? 8 : 0;
			return true;
		}
	}
	return false;
}

static bool take_x86_index(struct parser *parser, struct value_path *path)
{
	static const char *const scales[] = { "1", "2", "4", "8" };
	struct value_path index;

	if (!take_x86_register(parser, &index) || index.bits != WORD_BITS)
		return false;
	path->index_register = index.base_register;
	if (!parser_accept(parser, ","))
		return true;
	while (path->shift < ARRAY_SIZE(scales) && !accept_word(parser, scales[path->shift]))
		path->shift++;
	return path->shift < ARRAY_SIZE(scales);
}

/* What follows the parenthesis of `sum(base,index,scale)`. */
static bool take_x86_address(struct parser *parser, struct image *image, struct value_path *path)
{
	struct value_path base;

	if (parser_accept(parser, "%rip)"))
		return path->base == BASE_MODULE;
	/* Only code at a fixed address adds a register to a symbol. */
	if (path->base == BASE_MODULE && !image_info(image)->is_fixed)
		return false;
	if (*parser->at != ',') {
		if (!take_x86_register(parser, &base) || base.bits != WORD_BITS)
			return false;
		path->base = BASE_REGISTER;
		path->base_register = base.base_register;
	}
	return (!parser_accept(parser, ",") || take_x86_index(parser, path)) &&
	       parser_accept(parser, ")");
}

static bool parse_x86(struct parser *parser, struct image *image, unsigned bytes,
		      struct value_path *path)
{
	if (*parser->at == '%')
		return take_x86_register(parser, path);
	if (parser_accept(parser, "$"))
		return *parser->at && take_sum(parser, image, path);
	return take_sum(parser, image, path) &&
	       (!parser_accept(parser, "(") || take_x86_address(parser, image, path)) &&
	       load(path, bytes);
}

static bool take_arm64_register(struct parser *parser, struct value_path *path)
{
	for (unsigned encoding = 0; encoding < 31; encoding++) {
		for (const char *width = "xw"; *width; width++) {
			char name[sizeof("x30")];

			snprintf(name, sizeof(name), "%c%u", *width, encoding);
			if (!accept_word(parser, name))
				continue;
			*path = path_register(encoding);
			path->bits = *width == 'x' ? WORD_BITS : 32;
			return true;
		}
	}
	*path = path_register(stack_register(EM_AARCH64));
	return accept_word(parser, "sp");
}

/* What follows the base in `[x0, 8]`, `[x0, x1, lsl 3]` or `[x0, #:lo12:name]`. */
static bool take_arm64_offset(struct parser *parser, struct image *image, struct value_path *path)
{
	struct value_path other;

	if (take_arm64_register(parser, &other)) {
		path->index_register = other.base_register;
		if (other.bits != WORD_BITS || !parser_accept(parser, ","))
			return other.bits == WORD_BITS;
		if (!parser_accept(parser, "lsl"))
			return false;
		parser_accept(parser, "#");
		path->shift = *parser->at - '0';
		return path->shift <= 3 && *parser->at++;
	}
	parser_accept(parser, "#");

	bool is_in_page = parser_accept(parser, ":lo12:");

	if (!take_sum(parser, image, &other) || is_in_page != (other.base == BASE_MODULE))
		return false;
	path->constant = is_in_page ? other.constant & ARM64_PAGE_MASK : other.constant;
	return true;
}

static bool parse_arm64(struct parser *parser, struct image *image, unsigned bytes,
			struct value_path *path)
{
	if (parser_accept(parser, "["))
		return take_arm64_register(parser, path) &&
		       (!parser_accept(parser, ",") || take_arm64_offset(parser, image, path)) &&
		       parser_accept(parser, "]") && load(path, bytes);
	if (take_arm64_register(parser, path))
		return true;
	if (!accept_word(parser, "xzr") && !accept_word(parser, "wzr"))
		parser_accept(parser, "#");
	return take_sum(parser, image, path);
}

bool usdt_argument_path(struct image *image, const struct usdt_argument *argument,
			struct value_path *path)
{
	const char *end = argument->text + argument->length;
	char *operand = alloc_printf("%.*s", (int)(end - argument->operand), argument->operand);
	struct parser parser = { .at = operand };
	unsigned bytes = argument->bytes;
	bool is_valid = *operand && bytes && !(bytes & (bytes - 1)) && !argument->is_float &&
			(image_info(image)->machine == EM_X86_64 ? parse_x86 : parse_arm64)(
				&parser, image, bytes, path) &&
			!*parser.at;

	if (is_valid)
		path_narrow(path, 8 * bytes < path->bits ? 8 * bytes : path->bits,
			    argument->is_signed);
	free(operand);
	return is_valid;
}
