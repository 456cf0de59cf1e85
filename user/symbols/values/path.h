/* Building the value_paths by which the probes find a value. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#include "value.h"

#define WORD_BYTES 8
#define WORD_BITS 64

/* Registers go by their encoding. */
static inline uint8_t stack_register(unsigned machine)
{
	return machine == EM_X86_64 ? 4 : 31;
}

static inline struct value_path path_constant(int64_t constant)
{
	return (struct value_path){ .constant = constant,
				    .index_register = REGISTER_NONE,
				    .bits = WORD_BITS };
}

static inline struct value_path path_register(uint8_t encoding)
{
	struct value_path path = path_constant(0);

	path.base = BASE_REGISTER;
	path.base_register = encoding;
	return path;
}

static inline struct value_path path_in_module(uint64_t vaddr)
{
	struct value_path path = path_constant((int64_t)vaddr);

	path.base = BASE_MODULE;
	return path;
}

/* From an address to the bytes at an offset from it. False if that is more than a path can hold. */
static inline bool path_load(struct value_path *path, int64_t offset, unsigned bytes)
{
	if (path->load_count == MAX_LOADS || offset < INT32_MIN || offset > INT32_MAX)
		return false;
	path->offsets[path->load_count++] = (int32_t)offset;
	path->bytes = bytes;
	path->bits = 8 * bytes;
	path->is_signed = false;
	return true;
}

/* Keeps no more than so many low bits, and reads no more bytes than those need. */
static inline void path_narrow(struct value_path *path, unsigned bits, bool is_signed)
{
	if (bits > path->bits)
		return;
	path->bits = bits;
	path->is_signed = is_signed;
	while (path->bytes > 1 && path->first_bit + bits <= 8U * path->bytes / 2)
		path->bytes /= 2;
}

/* A bit for each, but for the stack pointer. */
static inline uint64_t path_registers(const struct value_path *path, unsigned machine)
{
	uint64_t registers = path->base == BASE_REGISTER ? 1ULL << path->base_register : 0;

	if (path->bits && path->index_register != REGISTER_NONE)
		registers |= 1ULL << path->index_register;
	return registers & ~(1ULL << stack_register(machine));
}
