/* How to find the caller's registers from one address in a function: a short program of steps. */
#pragma once

#include "symbols/elf/image.h"

/* Registers bear DWARF's numbers. */
struct rule_registers {
	uint8_t frame_pointer, stack_pointer, return_address;
};

/* On arm64, only a signal's frame holds the interrupted address apart from the link register. */
#define RULE_ARM64_PC 32
#define RULE_REGISTER_COUNT 33
#define RULE_MAX_STEPS 192

/* Other steps are DW_OP_bregx, DW_OP_consts, and DWARF's operations without an operand. */
enum {
	RULE_SET_CFA = 0xf0, /* pops the frame's address, which is the caller's stack pointer */
	RULE_SET,            /* pops the caller's `reg` */
	RULE_LOAD, /* the caller's `reg` is saved `number` bytes from the frame's address */
};

struct rule_step {
	uint8_t op, reg;
	int32_t number;
};

/* What an unwinder must know of the frame, besides the steps. */
struct rule_flags {
	bool is_outermost; /* there is no caller */
	bool is_signal;    /* the "caller" was interrupted, and made no call */
	bool is_planted; /* a return to the next byte, a function's start, as makecontext sets up */
	bool is_clone;   /* it is the outermost in the new thread, where register 0 holds 0 */
	bool is_guess;   /* no table says so: the frame pointer is taken on trust */
	/* A frame record, which is the caller's frame pointer and the return address, is saved. */
	bool has_record;
	int32_t record; /* where, from the CFA */
};

struct rule {
	struct rule_flags flags;
	size_t step_count;
	struct rule_step steps[RULE_MAX_STEPS];
};

struct rule_registers rule_registers(unsigned machine);

/* From .eh_frame, Go's table or the kind of code; failing those, as rule_by_frame_pointer(). */
void rule_at(struct image *image, uint64_t vaddr, struct rule *rule);
void rule_by_frame_pointer(unsigned machine, struct rule *rule);
