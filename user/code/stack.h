/* How a function treats its stack, followed one instruction at a time. */
#pragma once

#include "code/code.h"

#define UNKNOWN INT64_MIN

/* A point in the code, with the distances of the stack and frame pointers below the entry's. */
struct cursor {
	uint64_t vaddr;
	int64_t depth, fp_depth;
	bool sp_is_loaded;
	bool sp_is_adjusted;      /* by a variable amount, with no frame pointer to undo that */
	bool has_callers_fp;      /* again: the frame is gone, whatever the callees have popped */
	bool took_return_address; /* on the way here, so it may lie elsewhere now */
	bool holds_return_address, stored_return_address;
	uint8_t holder; /* the register that does */
	/* Where it began to drop its arguments, if only a few quick instructions have followed. */
	uint64_t leaving_from;
	int32_t leaving_depth;
};

/* What has been seen anywhere in the function so far. */
struct stack_use {
	bool makes_calls, adjusts_sp, loads_sp, leaves_on_loaded_sp, calls_on_loaded_sp;
	bool moves_return_address;
};

static inline bool stack_is_return_address(const struct operand *operand, const struct cursor *at)
{
	return at->holds_return_address && !operand->in_memory && operand->base == at->holder;
}

/* Applies the instruction to the cursor's depths. Returns whether it loads another stack. */
bool stack_track(struct body *body, struct stack_use *use, const struct insn *insn,
		 struct cursor *at);
/* `flags` are those of all the body's instructions. */
enum sp_use stack_judge(const struct body *body, const struct stack_use *use, unsigned flags);
