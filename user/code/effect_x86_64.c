#include "code/effect.h"
#include "code/x86_64.h"

static struct term term_of(const struct decoded *d, const ZydisDecodedOperand *operand,
			   uint64_t vaddr)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return (struct term){ .kind = TERM_NUMBER, .constant = operand->imm.value.s };
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return bit_of(register_number(operand->reg.value))
			       ? (struct term){ TERM_REGISTER, register_number(operand->reg.value),
						REGISTER_NONE, 0 }
			       : (struct term){ 0 };
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
		return (struct term){ 0 };

	bool is_lea = operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN;
	struct term term = { is_lea ? TERM_REGISTER : TERM_MEMORY,
			     register_number(operand->mem.base),
			     register_number(operand->mem.index), operand->mem.disp.value };

	if (term.base == REGISTER_IP) {
		term.constant = (int64_t)(vaddr + d->is.length + (uint64_t)term.constant);
		term.kind = is_lea ? TERM_ADDRESS : TERM_MEMORY;
	}
	return term;
}

static enum operation operation_of(ZydisMnemonic mnemonic)
{
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_LEA:
		return OPERATION_MOVE;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_INC:
		return OPERATION_ADD;
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_CMP:
		return OPERATION_SUBTRACT;
	case ZYDIS_MNEMONIC_AND:
		return OPERATION_MASK;
	case ZYDIS_MNEMONIC_OR:
		return OPERATION_OR;
	default:
		return OPERATION_OTHER;
	}
}

static void decode(const uint8_t *bytes, size_t size, uint64_t vaddr, struct effect *effect)
{
	struct decoded d;

	if (!decode_in_full(bytes, size, &d) || d.is.mnemonic == ZYDIS_MNEMONIC_NOP)
		return;
	/* The hidden operands too, which are all that a string instruction has. */
	for (unsigned i = 0; i < d.is.operand_count; i++) {
		struct term term = term_of(&d, &d.operands[i], vaddr);

		if (term.kind == TERM_REGISTER &&
		    d.operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			effect->clobbered |= bit_of(term.base);
		if (term.kind == TERM_MEMORY &&
		    d.operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			effect->written = term;
		if (term.kind == TERM_MEMORY &&
		    d.operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_READ) {
			effect->read = term;
			effect->reads_pointer = d.operands[i].size == 64;
		}
	}
	effect->reads_on = d.is.meta.category == ZYDIS_CATEGORY_STRINGOP && effect->read.kind;
	effect->operation = operation_of(d.is.mnemonic);
	if (effect->operation == OPERATION_OTHER)
		return;

	struct term first = term_of(&d, &d.operands[0], vaddr);
	struct term second = d.is.mnemonic == ZYDIS_MNEMONIC_INC
				     ? (struct term){ .kind = TERM_NUMBER, .constant = 1 }
				     : term_of(&d, &d.operands[1], vaddr);

	if (d.is.mnemonic != ZYDIS_MNEMONIC_CMP)
		effect->to = first;
	effect->left = effect->operation == OPERATION_MOVE ? second : first;
	effect->right = second;
}

static size_t find_address(const uint8_t *bytes, size_t size, size_t from, uint64_t vaddr,
			   bool is_fixed, uint64_t *address)
{
	for (size_t i = from; i + 7 <= size; i++) {
		uint32_t word;

		memcpy(&word, bytes + i, sizeof(word));
		/* REX.W, `lea` or `mov`, and a ModRM byte that names rip. */
		if ((word & 0xc7fffb) == 0x058d48 || (word & 0xc7fffb) == 0x058b48) {
			*address = relative_target(bytes, i + 3, vaddr);
			return i;
		}
		if (!is_fixed)
			continue;
		/* `mov` of an immediate to a register, or to a variable on the frame. */
		size_t before = (word & 0xf8) == 0xb8           ? 1
				: (word & 0xf8ff) == 0xb841     ? 2
				: (word & 0xf8fffe) == 0xc0c748 ? 3
				: (word & 0xffffff) == 0x45c748 ? 4
								: 0;
		if (before && i + before + sizeof(word) <= size) {
			memcpy(&word, bytes + i + before, sizeof(word));
			*address = word;
			return i;
		}
	}
	return size;
}

#define BLOCK_BYTES 256

/* Whether any four bytes, as a displacement, lead there. It is written for the vectoriser. */
static bool block_reaches(const uint8_t *bytes, uint32_t distance, uint32_t span)
{
	uint32_t hits = 0, word;

	for (uint32_t phase = 0; phase < sizeof(word); phase++) {
		for (uint32_t i = 0; i < BLOCK_BYTES / sizeof(word); i++) {
			memcpy(&word, bytes + phase + i * sizeof(word), sizeof(word));
			hits += word + phase + i * (uint32_t)sizeof(word) - distance <= span;
		}
	}
	return hits;
}

static size_t find_call(const uint8_t *bytes, size_t size, size_t from, uint64_t vaddr,
			uint64_t first, uint64_t last)
{
	for (size_t i = from; i + 5 <= size; i++) {
		while (i % BLOCK_BYTES == 0 && i + BLOCK_BYTES + 5 <= size &&
		       !block_reaches(bytes + i + 1, (uint32_t)(first - (vaddr + i + 5)),
				      (uint32_t)(last - first)))
			i += BLOCK_BYTES;
		if (relative_target(bytes, i + 1, vaddr) - first > last - first)
			continue;
		if ((bytes[i] & 0xfe) == 0xe8 ||
		    (i && bytes[i - 1] == 0xff && (bytes[i] == 0x15 || bytes[i] == 0x25)))
			return i;
	}
	return size;
}

const struct dataflow dataflow_x86_64 = {
	.decode = decode,
	.find_address = find_address,
	.find_call = find_call,
	.arguments = { RDI, RSI, RDX, RCX, R8, R9 },
	.results = 1 << RAX | 1 << RDX | 1 << RBX,
	.stack_pointer = RSP,
	.frame_pointer = RBP,
};
