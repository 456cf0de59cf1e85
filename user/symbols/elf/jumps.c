/* The functions that only jump to another, as one does that a compiler has folded into that. */
#include "core/alloc.h"
#include "symbols/elf/image_parts.h"

#define LANDING_MARK_BYTES 4
#define LONGEST_JUMP_BYTES 5
#define X86_ENDBR64 0xfa1e0ff3
#define X86_JMP_REL8 0xeb
#define X86_JMP_REL32 0xe9
#define ARM64_BTI_C 0xd503245f
#define ARM64_B 0x05 /* in the top six bits */

uint64_t image_jump_target(const struct image *image, const struct symbol *symbol)
{
	if (symbol->size > LANDING_MARK_BYTES + LONGEST_JUMP_BYTES)
		return 0;

	struct bytes code = bytes_slice(image_bytes(image, symbol->vaddr), 0, symbol->size);
	uint64_t end = symbol->vaddr + symbol->size;
	bool is_arm64 = image->info.machine == EM_AARCH64;

	if (bytes_number(code, 0, LANDING_MARK_BYTES) == (is_arm64 ? ARM64_BTI_C : X86_ENDBR64))
		code = bytes_from(code, LANDING_MARK_BYTES);
	if (is_arm64) {
		uint32_t word = (uint32_t)bytes_number(code, 0, 4);

		return code.size == 4 && word >> 26 == ARM64_B ? end - 4 + (int32_t)(word << 6) / 16
							       : 0;
	}
	if (code.size == 2 && code.data[0] == X86_JMP_REL8)
		return end + (int8_t)code.data[1];
	if (code.size == 5 && code.data[0] == X86_JMP_REL32)
		return end + (int32_t)bytes_number(code, 1, 4);
	return 0;
}

static void find_jumps(struct image *image)
{
	struct symbol_table *table = &image->table;
	size_t count;
	const struct symbol *symbols = image_symbols(image, &count);

	for (size_t i = 0; i < count; i++) {
		uint64_t target = image_jump_target(image, &symbols[i]);

		if (target)
			*ARRAY_APPEND(table->jumps, table->jump_count) =
				(struct jump){ target, symbols[i].vaddr };
	}
	ADDRESS_SORT(table->jumps, table->jump_count);
	table->has_jumps = true;
}

const struct jump *image_jumps_to(struct image *image, uint64_t vaddr, size_t *count)
{
	const struct symbol_table *table = &image->table;

	if (!table->has_jumps)
		find_jumps(image);

	const struct jump *last = ADDRESS_FIND(table->jumps, table->jump_count, vaddr);
	const struct jump *first = last;

	while (first && first > table->jumps && first[-1].target_vaddr == vaddr)
		first--;
	*count = first ? last - first + 1 : 0;
	return first;
}
