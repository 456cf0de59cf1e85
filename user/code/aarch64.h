/* What the two readers of A64 instructions share. */
#pragma once

#include <string.h>

#include "code/insn.h"

#define FP 29
#define LR 30
#define SP 31 /* or the zero register, depending on the instruction */

static inline uint32_t bits(uint32_t word, unsigned low, unsigned count)
{
	return (word >> low) & ((1U << count) - 1);
}

static inline int64_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
	int64_t sign = 1LL << (count - 1);

	return ((int64_t)bits(word, low, count) ^ sign) - sign;
}

static inline uint32_t word_at(const uint8_t *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static inline bool is_adr_or_adrp(uint32_t word)
{
	return (word & 0x1f000000) == 0x10000000;
}

static inline uint64_t adr_or_adrp_result(uint32_t word, uint64_t vaddr)
{
	uint64_t distance = (uint64_t)(signed_bits(word, 5, 19) * 4 + bits(word, 29, 2));

	return word >> 31 ? (vaddr & ~0xfffULL) + (distance << 12) : vaddr + distance;
}
