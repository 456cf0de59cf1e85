#include "code/stack.h"

/* Hand-written routines that change stacks are no longer than this. */
#define MAX_SWITCH_BYTES 512

static void note_stack_read(struct body *body, const struct insn *insn, const struct cursor *at)
{
	int64_t base = insn->stack_read == READS_AT_SP ? at->depth : at->fp_depth;

	if (insn->stack_read == READS_NO_STACK || base == UNKNOWN)
		return;
	if (base == insn->read_offset)
		body->reads_return_address = true;
	else if (at->fp_depth == 8 && base - insn->read_offset == 8 && !(insn->flags & INSN_POPS) &&
		 insn->fp_effect != FP_LOST)
		body->reads_caller_frame = true;
}

static int64_t moved(int64_t depth, int32_t bytes)
{
	return depth == UNKNOWN ? UNKNOWN : depth - bytes;
}

/* To pop a call's arguments, gcc may reload a copy of the stack pointer from before the call. */
static bool restores_own_sp(const struct body *body, const struct stack_use *use,
			    const struct insn *insn)
{
	const struct operand *from = &insn->operand;

	return use->makes_calls && !from->in_memory && from->base < 32 &&
	       body->code->architecture->kept_registers >> from->base & 1;
}

bool stack_track(struct body *body, struct stack_use *use, const struct insn *insn,
		 struct cursor *at)
{
	bool loads_sp = insn->sp_effect == SP_LOADED && !restores_own_sp(body, use, insn);

	note_stack_read(body, insn, at);
	if (insn->sp_effect == SP_ADDED) {
		at->depth = moved(at->depth, insn->sp_bytes);
	} else if (insn->sp_effect == SP_FROM_FRAME) {
		at->depth = moved(at->fp_depth, insn->sp_bytes);
		at->sp_is_loaded = false;
	} else if (insn->sp_effect != SP_KEPT) {
		at->depth = UNKNOWN;
		use->adjusts_sp |= insn->sp_effect == SP_ADJUSTED;
	}
	if (loads_sp)
		at->sp_is_loaded = use->loads_sp = true;
	if (insn->fp_effect != FP_KEPT)
		at->fp_depth =
			insn->fp_effect == FP_FROM_SP ? moved(at->depth, insn->fp_bytes) : UNKNOWN;
	if (at->depth != UNKNOWN && at->depth < 0)
		body->is_irregular = true;
	return loads_sp;
}

enum sp_use stack_judge(const struct body *body, const struct stack_use *use, unsigned flags)
{
	bool saves = flags & (INSN_COPIES_SP | INSN_STORES_SP);

	if (!use->loads_sp)
		return SP_USE_ORDINARY;
	/* Compilers, too, copy and restore the stack pointer, around alloca and aligned frames. */
	if (flags & INSN_STORES_SP || (saves && use->leaves_on_loaded_sp && !use->adjusts_sp &&
				       body->end - body->start <= MAX_SWITCH_BYTES))
		return SP_USE_SWITCHES;
	if (saves)
		return SP_USE_ORDINARY;
	return use->calls_on_loaded_sp ? SP_USE_BORROWS : SP_USE_JUMPS;
}
