#include "code/aarch64_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "code/aarch64.h"
#include "code/aarch64_forms.h"
#include "core/text.h"

struct printer {
	FILE *out;
	uint32_t word;
	uint64_t vaddr;
	bool is_ruled_out;
};

static unsigned width_of(uint32_t word)
{
	return word >> 31 ? 64 : 32;
}

static uint64_t ones(unsigned count)
{
	return count < 64 ? (1ULL << count) - 1 : UINT64_MAX;
}

static void print_register(const struct printer *printer, char kind, char field)
{
	unsigned low = field == 'd' ? 0 : field == 'n' ? 5 : field == 'a' ? 10 : 16;
	unsigned number = bits(printer->word, low, 5);
	bool is_wide = kind == 'r' || kind == 'R' ? printer->word >> 31 : kind != 'w';

	if (kind == '#' || kind == '+')
		fprintf(printer->out, "%u", (number + (kind == '+')) % 32);
	else if (number != SP)
		fprintf(printer->out, "%c%u", is_wide ? 'x' : 'w', number);
	else if (kind == 'R' || kind == 'X')
		fputs(is_wide ? "sp" : "wsp", printer->out);
	else
		fputs(is_wide ? "xzr" : "wzr", printer->out);
}

/* A run of ones, rotated within its element, which is repeated. 0 for a reserved encoding. */
static uint64_t bit_mask(uint32_t word)
{
	unsigned sizes = bits(word, 22, 1) << 6 | (~bits(word, 10, 6) & 0x3f);
	unsigned size = sizes < 2 ? 0 : 1U << (31 - __builtin_clz(sizes));

	if (!size || size > width_of(word) || bits(word, 10, 6) % size == size - 1)
		return 0;

	unsigned rotation = bits(word, 16, 6) % size;
	uint64_t mask = ones(bits(word, 10, 6) % size + 1);

	if (rotation)
		mask = (mask >> rotation | mask << (size - rotation)) & ones(size);
	for (; size < width_of(word); size *= 2)
		mask |= mask << size;
	return mask;
}

static void print_bit_field(struct printer *printer)
{
	static const char *const extracts[] = { "sbfx", "bfxil", "ubfx", "" };
	static const char *const inserts[] = { "sbfiz", "bfi", "ubfiz", "" };
	uint32_t word = printer->word, kind = bits(word, 29, 2);
	unsigned rotation = bits(word, 16, 6), top = bits(word, 10, 6);
	bool is_insert = top < rotation, is_shift = kind == 2 && top + 1 == rotation;

	printer->is_ruled_out |= kind == 3;
	fprintf(printer->out, "%s ", is_shift ? "lsl" : (is_insert ? inserts : extracts)[kind]);
	print_register(printer, 'r', 'd');
	fputs(", ", printer->out);
	print_register(printer, 'r', 'n');
	fprintf(printer->out, ", #%u", is_insert ? width_of(word) - rotation : rotation);
	if (!is_shift)
		fprintf(printer->out, ", #%u", is_insert ? top + 1 : top + 1 - rotation);
}

static void print_wide_move(const struct printer *printer)
{
	uint32_t word = printer->word;
	uint64_t value = (uint64_t)bits(word, 5, 16) << 16 * bits(word, 21, 2);

	if (bits(word, 30, 1))
		fprintf(printer->out, "%" PRIu64, value);
	else
		fprintf(printer->out, "%" PRId64, word >> 31 ? (int64_t)~value : (int32_t)~value);
}

static void print_operand(struct printer *printer, char letter)
{
	static const char *const shifts[] = { "lsl", "lsr", "asr", "ror" };
	FILE *out = printer->out;
	uint32_t word = printer->word;
	unsigned scale = bits(word, 26, 1) && bits(word, 23, 1) ? 4 : bits(word, 30, 2);
	unsigned byte = bits(word, 16, 3) << 5 | bits(word, 5, 5), shift = bits(word, 16, 7);
	uint64_t bytes = 0;

	switch (letter) {
	case 'A': /* the address of adr or adrp */
		fprintf(out, "0x%" PRIx64, adr_or_adrp_result(word, printer->vaddr));
		break;
	case 'B': /* the whole of a bit field's move */
		print_bit_field(printer);
		break;
	case 'F': /* a floating-point constant */
		fprintf(out, "%#.7g",
			ldexp((16.0 + bits(word, 13, 4)) * (bits(word, 20, 1) ? -1 : 1),
			      (int)(bits(word, 17, 3) ^ 4) - 7));
		break;
	case 'H': /* how far lanes are shifted to the right */
		fprintf(out, "%u", (2U << (31 - __builtin_clz(shift | 1))) - shift);
		break;
	case 'L': /* a logical immediate */
		printer->is_ruled_out |= !bit_mask(word);
		fprintf(out, "0x%" PRIx64, bit_mask(word));
		break;
	case 'M': /* what movz or movn gives */
		print_wide_move(printer);
		break;
	case 'O': /* a load's scaled offset, unless it is 0 */
		if (bits(word, 10, 12))
			fprintf(out, ", #%u", bits(word, 10, 12) << scale);
		break;
	case 'S': /* a register's shift, unless it has none */
		if (bits(word, 10, 6) || bits(word, 22, 2))
			fprintf(out, ", %s #%u", shifts[bits(word, 22, 2)], bits(word, 10, 6));
		break;
	case 'T': /* the bit that is tested */
		fprintf(out, "%u", bits(word, 31, 1) << 5 | bits(word, 19, 5));
		break;
	case 'V': /* a vector's byte */
		fprintf(out, "%u", byte);
		break;
	case 'W': /* the same, with a byte for each of its bits */
		for (unsigned i = 0; i < 8; i++)
			bytes |= byte >> i & 1 ? 0xffULL << 8 * i : 0;
		fprintf(out, "0x%" PRIx64, bytes);
		break;
	default: /* Z: how far a load's index is shifted */
		fprintf(out, "%u", scale);
	}
}

/* Each of these starts after an item's first character, and returns what follows the item. */

static const char *print_number(const struct printer *printer, const char *text)
{
	bool is_target = *text == '@', is_signed = is_target || *text == '-';
	char *end;
	unsigned low = (unsigned)strtoul(text + is_signed, &end, 10);
	unsigned count = (unsigned)strtoul(end + 1, &end, 10);
	int64_t value = is_signed ? signed_bits(printer->word, low, count)
				  : bits(printer->word, low, count);

	if (*end == ',')
		value *= strtol(end + 1, &end, 10);
	if (is_target)
		fprintf(printer->out, "0x%" PRIx64, printer->vaddr + (uint64_t)value);
	else
		fprintf(printer->out, "%" PRId64, value);
	return end + 1;
}

static const char *end_of_choice(const char *text)
{
	for (int depth = 0; depth || !strchr("|}", *text); text++)
		depth += (*text == '{') - (*text == '}');
	return text;
}

static void print_text(struct printer *printer, const char *text);

/* NOLINTBEGIN(misc-no-recursion): as deep as the choices of a form */
static const char *print_choice(struct printer *printer, const char *text)
{
	char *colon;
	unsigned low = (unsigned)strtoul(text, &colon, 10), count = 0, bit_count = 0;
	const char *end = colon, *chosen = colon;

	for (; *end != '}'; count++)
		end = end_of_choice(end + 1);
	while (1U << bit_count < count)
		bit_count++;

	unsigned index = bits(printer->word, low, bit_count);

	printer->is_ruled_out |= index >= count;
	if (printer->is_ruled_out)
		return end + 1;
	while (index--)
		chosen = end_of_choice(chosen + 1);
	print_text(printer, chosen + 1);
	return end + 1;
}

static void print_text(struct printer *printer, const char *text)
{
	while (!strchr("|}", *text)) {
		char next = *text++;

		if (next == '{') {
			text = print_choice(printer, text);
		} else if (next == '<') {
			text = print_number(printer, text);
		} else if (next == '%' && strchr("wxrXR#+", *text)) {
			print_register(printer, text[0], text[1]);
			text += 2;
		} else if (next == '%') {
			print_operand(printer, *text++);
		} else {
			printer->is_ruled_out |= next == '?';
			fputc(next == '(' ? '{' : next == ')' ? '}' : next, printer->out);
		}
	}
}
/* NOLINTEND(misc-no-recursion) */

void aarch64_print(FILE *out, uint32_t word, uint64_t vaddr)
{
	for (const struct aarch64_form *form = aarch64_forms; form->text; form++) {
		if ((word & form->mask) != form->value)
			continue;

		struct text_buffer text;
		struct printer printer = { text_buffer_open(&text), word, vaddr, false };

		print_text(&printer, form->text);
		text_buffer_close(&text);
		fputs(printer.is_ruled_out ? "" : text.text, out);
		free(text.text);
		if (!printer.is_ruled_out)
			return;
	}
	fprintf(out, ".inst 0x%08" PRIx32, word);
}
