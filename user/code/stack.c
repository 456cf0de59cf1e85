#include "code/stack.h"

#include "code/effect.h"
#include "symbols/elf/bytes.h"

/* Hand-written routines that change stacks are no longer than this. */
#define MAX_SWITCH_BYTES 512
#define MAX_LEAVING_BYTES 48

/* Returns whether it reads the return address. */
static bool note_stack_read(struct body *body, const struct insn *insn, const struct cursor *at)
{
	int64_t base = insn->stack_read == READS_AT_SP ? at->depth : at->fp_depth;

	if (insn->stack_read == READS_NO_STACK || base == UNKNOWN)
		return false;
	if (base == insn->read_offset)
		body->reads_return_address = true;
	else if (at->fp_depth == 8 && base - insn->read_offset == 8 && !(insn->flags & INSN_POPS) &&
		 insn->fp_effect != FP_LOST)
		body->reads_caller_frame = true;
	return base == insn->read_offset;
}

static bool overwrites(const struct code *code, const struct insn *insn, uint8_t reg)
{
	struct bytes bytes = image_bytes(code->image, insn->vaddr);
	struct effect effect = { 0 };

	if (insn->flow == FLOW_CALL)
		return !(code->architecture->kept_registers >> reg & 1);
	if (insn->flow == FLOW_NEXT)
		code->architecture->dataflow->decode(bytes.data, bytes.size, insn->vaddr, &effect);
	return effect.clobbered >> reg & 1;
}

static bool is_part_of_leaving(const struct insn *insn, const struct cursor *at)
{
	return insn->flow != FLOW_CALL && !insn->target && insn->sp_effect != SP_LOADED &&
	       (insn->flow != FLOW_NEXT || !(insn->flags & INSN_SLOW) ||
		insn->flags & (INSN_FENCE | INSN_POPS)) &&
	       insn->vaddr - at->leaving_from <= MAX_LEAVING_BYTES;
}

static void track_return_address(struct body *body, const struct insn *insn, struct cursor *at)
{
	const struct code *code = body->code;
	bool reads = note_stack_read(body, insn, at);
	/* At an unknown depth any pop may be the one, and only a jump to what it got tells. */
	bool may_read = at->depth == UNKNOWN && insn->flags & INSN_POPS && !at->sp_is_loaded &&
			!at->took_return_address;

	at->took_return_address |= reads;
	at->stored_return_address |= insn->flags & (INSN_PUSHES | INSN_PUTS_WORD) &&
				     (reads || stack_is_return_address(&insn->operand, at));
	if (!is_part_of_leaving(insn, at))
		at->leaving_from = 0;
	if ((reads || may_read) && insn->flags & INSN_TAKES_WORD) {
		at->holds_return_address = true;
		at->holder = insn->operand.base;
		at->leaving_from = may_read || at->depth != UNKNOWN ? insn->vaddr : 0;
		at->leaving_depth = at->depth == UNKNOWN ? 0 : (int32_t)at->depth;
	} else if (at->holds_return_address && overwrites(code, insn, at->holder)) {
		at->holds_return_address = false;
	} else if (code->architecture->has_link_register && at->depth == 0 &&
		   (insn->sp_effect == SP_ADJUSTED ||
		    (insn->sp_effect == SP_ADDED && insn->sp_bytes > 0))) {
		at->leaving_from = insn->vaddr;
	}
}

static int64_t moved(int64_t depth, int32_t bytes)
{
	return depth == UNKNOWN ? UNKNOWN : depth - bytes;
}

/*
 * To pop a call's arguments, gcc may reload a copy of the stack pointer from before the call. What
 * OCaml keeps in such a register may be another fiber's.
 */
static bool restores_own_sp(const struct body *body, const struct stack_use *use,
			    const struct insn *insn)
{
	const struct operand *from = &insn->operand;

	return use->makes_calls && !from->in_memory && from->base < 32 &&
	       body->code->architecture->kept_registers >> from->base & 1 &&
	       !code_is_ocaml(body->code);
}

bool stack_track(struct body *body, struct stack_use *use, const struct insn *insn,
		 struct cursor *at)
{
	bool loads_sp = insn->sp_effect == SP_LOADED && !restores_own_sp(body, use, insn);

	track_return_address(body, insn, at);
	if (insn->sp_effect == SP_ADDED) {
		at->depth = moved(at->depth, insn->sp_bytes);
	} else if (insn->sp_effect == SP_FROM_FRAME) {
		at->depth = moved(at->fp_depth, insn->sp_bytes);
		at->sp_is_loaded = at->sp_is_adjusted = false;
	} else if (insn->sp_effect != SP_KEPT) {
		at->sp_is_adjusted |= insn->sp_effect == SP_ADJUSTED && at->depth != UNKNOWN &&
				      at->fp_depth == UNKNOWN && !body->has_unwind_info;
		at->depth = UNKNOWN;
		use->adjusts_sp |= insn->sp_effect == SP_ADJUSTED;
	}
	if (loads_sp)
		at->sp_is_loaded = use->loads_sp = true;
	if (insn->fp_effect != FP_KEPT) {
		at->has_callers_fp = insn->fp_effect == FP_LOST && at->fp_depth != UNKNOWN &&
				     insn->stack_read == READS_AT_FP && insn->read_offset == 0;
		at->fp_depth =
			insn->fp_effect == FP_FROM_SP ? moved(at->depth, insn->fp_bytes) : UNKNOWN;
	}
	if (at->depth != UNKNOWN && at->depth < 0)
		body->is_irregular = use->moves_return_address = true;
	use->moves_return_address |= at->sp_is_adjusted;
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
