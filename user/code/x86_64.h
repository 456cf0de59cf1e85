/* What the two readers of x86-64 instructions share. */
#pragma once

#include <Zydis/Zydis.h>
#include <string.h>

#include "code/insn.h"

/* Registers, by their encoding. */
enum {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	R8,
	R9,
	R14 = 14
};

struct decoded {
	ZydisDecodedInstruction is;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static inline bool decode_in_full(const uint8_t *bytes, size_t size, struct decoded *d)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &d->is, d->operands));
}

/* Whether it enters the kernel, or needs rights that a program lacks. */
static inline bool is_for_kernel(const struct decoded *d)
{
	switch (d->is.meta.category) {
	case ZYDIS_CATEGORY_INTERRUPT:
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_IOSTRINGOP:
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_SYSRET:
		return true;
	default:
		return d->is.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED;
	}
}

static inline uint8_t register_number(ZydisRegister reg)
{
	if (reg == ZYDIS_REGISTER_RIP)
		return REGISTER_IP;
	reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
	if (reg < ZYDIS_REGISTER_RAX || reg > ZYDIS_REGISTER_R15)
		return REGISTER_NONE;
	return (uint8_t)(reg - ZYDIS_REGISTER_RAX);
}

static inline uint32_t bit_of(uint8_t reg)
{
	return reg < 16 ? 1U << reg : 0;
}

/* Where the 32-bit displacement at `bytes[at]` leads, if it ends its instruction. */
static inline uint64_t relative_target(const uint8_t *bytes, size_t at, uint64_t vaddr)
{
	int32_t displacement;

	memcpy(&displacement, bytes + at, sizeof(displacement));
	return vaddr + at + sizeof(displacement) + (uint64_t)(int64_t)displacement;
}
