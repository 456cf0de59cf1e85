#include "code/disassemble.h"

#include <elf.h>
#include <stdlib.h>

#include "code/aarch64_text.h"
#include "code/x86_64.h"
#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"
#include "symbols/elf/bytes.h"
#include "symbols/names/name.h"

#define MAX_STUB_INSTRUCTIONS 4
#define MAX_NAME_COLUMNS 80

static bool decode_at(struct image *image, struct decoding *decoding, uint64_t vaddr,
		      struct insn *insn)
{
	const struct architecture *architecture = image_info(image)->machine == EM_AARCH64
							  ? &architecture_aarch64
							  : &architecture_x86_64;
	struct bytes bytes = image_bytes(image, vaddr);

	return bytes.size && architecture->decode(decoding, bytes.data, bytes.size, vaddr, insn);
}

void disassemble_starts(struct image *image, const struct extent *extent, uint64_t **vaddrs,
			size_t *count)
{
	struct decoding decoding = { 0 };
	struct insn insn;

	for (uint64_t at = extent->start;
	     at < extent->end && decode_at(image, &decoding, at, &insn); at += insn.length)
		*ARRAY_APPEND(*vaddrs, *count) = at;
}

static void print_x86_64(FILE *out, struct bytes bytes, uint64_t vaddr)
{
	static const ZydisFormatterProperty off[] = {
		ZYDIS_FORMATTER_PROP_HEX_UPPERCASE,
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
		ZYDIS_FORMATTER_PROP_DISP_PADDING,
		ZYDIS_FORMATTER_PROP_IMM_PADDING,
	};
	ZydisFormatter formatter;
	struct decoded d;
	char text[256];

	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
	for (size_t i = 0; i < ARRAY_SIZE(off); i++)
		ZydisFormatterSetProperty(&formatter, off[i], 0);

	bool is_known = decode_in_full(bytes.data, bytes.size, &d) &&
			ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
				&formatter, &d.is, d.operands, d.is.operand_count_visible, text,
				sizeof(text), vaddr, NULL));

	fputs(is_known ? text : "(bad)", out);
}

/* The word that a stub of the procedure linkage table jumps through; else 0. */
static uint64_t slot_of_stub(struct image *image, uint64_t vaddr)
{
	struct decoding decoding = { 0 };
	struct insn insn = { 0 };

	for (int i = 0; i < MAX_STUB_INSTRUCTIONS && !insn.slot; i++, vaddr += insn.length) {
		if (!decode_at(image, &decoding, vaddr, &insn))
			return 0;
	}
	return insn.slot;
}

/* Allocated; NULL if it stays in its function, or leads to one without a name. */
static char *name_of_target(struct image *image, const struct insn *insn)
{
	bool is_to_stub = insn->target && image_is_plt(image, insn->target);
	uint64_t slot_vaddr = is_to_stub ? slot_of_stub(image, insn->target) : insn->slot;
	const struct slot *slot = slot_vaddr ? image_slot_at(image, slot_vaddr) : NULL;
	uint64_t target = slot ? slot->target_vaddr : insn->target;

	if (slot && slot->name)
		return name_of_symbol(image, &(struct symbol){ .name = slot->name }, true);
	return target && image_symbols_at(image, target, NULL) ? name_of_function(image, target)
							       : NULL;
}

char *disassemble_at(struct image *image, uint64_t vaddr)
{
	struct bytes bytes = image_bytes(image, vaddr);
	struct text_buffer text;
	struct insn insn;

	text_buffer_open(&text);
	if (image_info(image)->machine == EM_AARCH64)
		aarch64_print(text.stream, (uint32_t)bytes_number(bytes, 0, 4), vaddr);
	else
		print_x86_64(text.stream, bytes, vaddr);

	bool leads_away =
		decode_at(image, &(struct decoding){ 0 }, vaddr, &insn) && insn.flow != FLOW_NEXT;
	char *name = leads_away ? name_of_target(image, &insn) : NULL;

	if (name) {
		char *fitted = shorten_name(name, MAX_NAME_COLUMNS);

		fprintf(text.stream, " <%s>", fitted);
		free(fitted);
	}
	free(name);
	return text_buffer_close(&text);
}
