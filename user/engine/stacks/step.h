/* From one frame's registers to its caller's, by a rule and the copied part of the stack. */
#pragma once

#include "symbols/elf/bytes.h"
#include "symbols/elf/rule.h"

struct registers {
	uint64_t values[RULE_REGISTER_COUNT];
	uint64_t known; /* a bit for each */
};

struct stack_copy {
	uint64_t address;
	struct bytes bytes;
	const struct stack_copy *other; /* of a stack that the thread has come from, or NULL */
};

static inline bool registers_know(const struct registers *registers, unsigned reg)
{
	return registers->known >> reg & 1;
}

static inline void registers_set(struct registers *registers, unsigned reg, uint64_t value,
				 bool is_known)
{
	registers->values[reg] = value;
	registers->known = (registers->known & ~(1ULL << reg)) | (uint64_t)is_known << reg;
}

bool stack_copy_read(const struct stack_copy *stack, uint64_t address, uint64_t *word);

/* False if the frame's address, or the return address, cannot be had. */
bool step_out(unsigned machine, const struct rule_flags *flags, const struct rule_step *steps,
	      size_t step_count, const struct stack_copy *stack, const struct registers *callee,
	      struct registers *caller);
