#include "code/aarch64.h"
#include "code/effect.h"

static struct term number(int64_t constant)
{
	return (struct term){ .kind = TERM_NUMBER, .constant = constant };
}

static struct term register_or_sp(uint32_t reg)
{
	return (struct term){ TERM_REGISTER, (uint8_t)reg, REGISTER_NONE, 0 };
}

static struct term register_or_zero(uint32_t reg)
{
	return reg == SP ? number(0) : register_or_sp(reg);
}

static void decode_load_or_store(uint32_t word, struct effect *effect)
{
	uint32_t reg = bits(word, 0, 5);
	bool vector = bits(word, 26, 1), pair = (word & 0x38000000) == 0x28000000;
	bool single = (word & 0x38000000) == 0x38000000;
	bool loads = single && !vector ? bits(word, 22, 2) : bits(word, 22, 1);
	struct term memory = { TERM_MEMORY, (uint8_t)bits(word, 5, 5), REGISTER_NONE, 0 };

	if ((word & 0x3b000000) == 0x18000000) { /* a literal */
		effect->clobbered = vector ? 0 : 1U << reg;
		return;
	}
	if (single && bits(word, 24, 1))
		memory.constant = (int64_t)bits(word, 10, 12) << bits(word, 30, 2);
	else if (single && bits(word, 21, 1))
		memory.index = (uint8_t)bits(word, 16, 5);
	else if (single)
		memory.constant = signed_bits(word, 12, 9);
	/* Exclusive, atomic and structure accesses may do anything. */
	bool is_plain = pair || (single && (word & 0x01200c00) != 0x00200000);

	if (!is_plain)
		effect->also_changed = UINT32_MAX;
	else if (single ? (word & 0x01200400) == 0x400 : bits(word, 23, 1))
		effect->also_changed = 1U << memory.base;
	if (!loads || !is_plain)
		effect->written = memory;
	if (!loads && pair)
		effect->written.constant =
			signed_bits(word, 15, 7) *
			(vector ? 4 << bits(word, 30, 2) : 4 << bits(word, 31, 1));
	if (loads) {
		effect->read = memory;
		effect->reads_pointer = single && !vector && bits(word, 30, 2) == 3;
		effect->reads_on = memory.base != SP &&
				   (single ? (word & 0x01200400) == 0x400 : bits(word, 23, 1));
	}
	if (vector)
		return;
	if (loads)
		effect->clobbered = 1U << reg | (pair ? 1U << bits(word, 10, 5) : 0);
	if (single) {
		effect->operation = OPERATION_MOVE;
		effect->to = loads ? register_or_zero(reg) : memory;
		effect->left = loads ? memory : register_or_zero(reg);
	}
}

static void decode_sum(uint32_t word, struct effect *effect)
{
	bool is_immediate = bits(word, 28, 1), sets_flags = bits(word, 29, 1);
	uint32_t from = bits(word, 5, 5);

	effect->operation = bits(word, 30, 1) ? OPERATION_SUBTRACT : OPERATION_ADD;
	effect->left = is_immediate ? register_or_sp(from) : register_or_zero(from);
	effect->right = is_immediate ? number(bits(word, 10, 12) << 12 * bits(word, 22, 1))
				     : register_or_zero(bits(word, 16, 5));
	if (sets_flags && bits(word, 0, 5) == SP) {
		effect->to = (struct term){ 0 };
		effect->clobbered = 0;
	}
}

/* A logical immediate of 32 bits; 0 for one whose pattern repeats. */
static uint32_t run_of_ones(uint32_t word)
{
	uint64_t run = bits(word, 15, 1) ? 0 : (2ULL << bits(word, 10, 5)) - 1;

	return (uint32_t)((run << 32 | run) >> bits(word, 16, 5));
}

static void decode(const uint8_t *bytes, size_t size, uint64_t vaddr, struct effect *effect)
{
	uint32_t word = size < 4 ? 0 : word_at(bytes);

	if ((word & 0x0a000000) == 0x08000000) {
		decode_load_or_store(word, effect);
		return;
	}
	/* For `movk`, `mrs`, and moves from vector registers. A hint names none there. */
	effect->also_changed = 1U << bits(word, 0, 5);
	/* `movk` leaves a constant's low half, where the flags of a call are. */
	if (((word & 0x1c000000) != 0x10000000 && (word & 0x0e000000) != 0x0a000000) ||
	    (word & 0x7f800000) == 0x72800000)
		return;
	effect->also_changed = 0;
	effect->to = register_or_sp(bits(word, 0, 5));
	effect->clobbered = 1U << bits(word, 0, 5);
	effect->operation = OPERATION_MOVE;
	if (is_adr_or_adrp(word)) {
		effect->left =
			(struct term){ .kind = word >> 31 ? TERM_PAGE : TERM_ADDRESS,
				       .constant = (int64_t)adr_or_adrp_result(word, vaddr) };
	} else if ((word & 0x7f800000) == 0x52800000) { /* movz */
		effect->left =
			number((int64_t)((uint64_t)bits(word, 5, 16) << 16 * bits(word, 21, 2)));
	} else if ((word & 0x7fe0ffe0) == 0x2a0003e0) { /* mov */
		effect->left = register_or_zero(bits(word, 16, 5));
	} else if ((word & 0x1f800000) == 0x11000000 || (word & 0x1f000000) == 0x0b000000) {
		decode_sum(word, effect);
	} else if ((word & 0x7fe0fc00) == 0x2a000000 || (word & 0xffc00000) == 0x32000000) {
		effect->operation = OPERATION_OR;
		effect->left = register_or_zero(bits(word, 5, 5));
		effect->right = bits(word, 28, 1) ? number(run_of_ones(word))
						  : register_or_zero(bits(word, 16, 5));
	} else if ((word & 0x7f800000) == 0x12000000) {
		effect->operation = OPERATION_MASK;
		effect->left = register_or_zero(bits(word, 5, 5));
	}
}

/*
 * Adds to the memory page of the `adrp` at `bytes` what the first `add` or 64-bit load that uses it
 * does. A 64-bit store adds nothing. Returns whether there is any such use.
 */
static bool add_low_bits(const uint8_t *bytes, size_t size, uint64_t *address)
{
	for (size_t i = 4; i + 4 <= size && i < 4 * PAGE_USE_STEPS; i += 4) {
		uint32_t word = word_at(bytes + i);

		if (bits(word, 5, 5) != bits(word_at(bytes), 0, 5))
			continue;
		if ((word & 0xffc00000) == 0x91000000)
			*address += bits(word, 10, 12);
		else if ((word & 0xffc00000) == 0xf9400000)
			*address += 8ULL * bits(word, 10, 12);
		else if ((word & 0xffc00000) != 0xf9000000)
			continue;
		return true;
	}
	return false;
}

static size_t find_address(const uint8_t *bytes, size_t size, size_t from, uint64_t vaddr,
			   bool is_fixed, uint64_t *address)
{
	(void)is_fixed;
	for (size_t i = from + -(vaddr + from) % 4; i + 4 <= size; i += 4) {
		uint32_t word = word_at(bytes + i);

		if (!is_adr_or_adrp(word))
			continue;
		*address = adr_or_adrp_result(word, vaddr + i);
		if (!(word >> 31) || add_low_bits(bytes + i, size - i, address))
			return i;
	}
	return size;
}

static size_t find_call(const uint8_t *bytes, size_t size, size_t from, uint64_t vaddr,
			uint64_t first, uint64_t last)
{
	for (size_t i = from + -(vaddr + from) % 4; i + 4 <= size; i += 4) {
		uint32_t word = word_at(bytes + i);

		if (vaddr + i + (uint64_t)(4 * signed_bits(word, 0, 26)) - first <= last - first &&
		    (word & 0x7c000000) == 0x14000000)
			return i;
	}
	return size;
}

const struct dataflow dataflow_aarch64 = {
	.decode = decode,
	.find_address = find_address,
	.find_call = find_call,
	.arguments = { 0, 1, 2, 3, 4, 5 },
	.results = 1 << 0 | 1 << 1,
	.stack_pointer = SP,
	.frame_pointer = FP,
};
