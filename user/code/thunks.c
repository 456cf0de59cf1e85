#include "code/thunks.h"

#include "core/str.h"
#include "symbols/elf/bytes.h"

#define MAX_FENCES 2
#define WORD_BYTES 8
/* A retpoline's loop for the mispredicted return, with its alignment, is no longer. */
#define MAX_TRAP_BYTES 32

struct text {
	struct image *image;
	const struct architecture *architecture;
};

/* What a thunk amounts to: FLOW_RETURN, or FLOW_JUMP to `operand`. */
struct thunk {
	enum flow flow;
	struct operand operand;
	uint64_t end;
};

static bool decode(const struct text *text, struct decoding *decoding, uint64_t vaddr,
		   struct insn *insn)
{
	struct bytes bytes = image_bytes(text->image, vaddr);

	return bytes.data &&
	       text->architecture->decode(decoding, bytes.data, bytes.size, vaddr, insn);
}

static uint64_t end_of(const struct insn *insn)
{
	return insn->vaddr + insn->length;
}

static bool decode_past_fences(const struct text *text, uint64_t vaddr, struct insn *insn)
{
	struct decoding decoding = { 0 };

	for (int i = 0; i <= MAX_FENCES && decode(text, &decoding, vaddr, insn); i++) {
		if (!(insn->flags & INSN_FENCE))
			return true;
		vaddr = end_of(insn);
	}
	return false;
}

static bool is_plain_return(const struct insn *insn)
{
	return insn->flow == FLOW_RETURN && !(insn->flags & INSN_POPS_ARGUMENTS);
}

static bool jumps_to_register(const struct insn *insn)
{
	return insn->flow == FLOW_JUMP && !insn->target && !insn->operand.in_memory;
}

/* A retpoline calls code, from `first` on, that drops or replaces the address just pushed. */
static bool read_retpoline(const struct text *text, const struct insn *first, struct thunk *thunk)
{
	bool drops = first->sp_effect == SP_ADDED && first->sp_bytes == WORD_BYTES &&
		     !(first->flags & INSN_POPS);
	struct insn last;

	if (text->architecture->has_link_register || !(drops || first->flags & INSN_REPLACES_TOP) ||
	    !decode_past_fences(text, end_of(first), &last) || !is_plain_return(&last))
		return false;
	*thunk = (struct thunk){ drops ? FLOW_RETURN : FLOW_JUMP, first->operand, end_of(&last) };
	return true;
}

/* Any function may be a bare return or jump, so only the name tells that one is a thunk. */
static bool is_named_thunk(const struct text *text, uint64_t vaddr)
{
	const struct symbol *symbol = image_symbols_at(text->image, vaddr, NULL);

	return symbol &&
	       starts_with_any(symbol->name, STRINGS("__x86_return_thunk", "__x86_indirect_thunk_",
						     "__llvm_external_retpoline_"));
}

/* The thunk that `entering` calls or jumps to, whose first instruction that counts is `first`. */
static bool read_thunk(const struct text *text, const struct insn *entering,
		       const struct insn *first, struct thunk *thunk)
{
	struct insn next;

	if (first->flow == FLOW_CALL)
		return first->target && decode_past_fences(text, first->target, &next) &&
		       read_retpoline(text, &next, thunk);
	if (first->flags & INSN_COPIES) {
		if (entering->flow != FLOW_CALL ||
		    !decode_past_fences(text, end_of(first), &next) || !jumps_to_register(&next) ||
		    next.operand.base != first->copy)
			return false;
		*thunk = (struct thunk){ FLOW_JUMP, first->operand, end_of(&next) };
		return true;
	}
	*thunk = (struct thunk){ first->flow, first->operand, end_of(first) };
	if (jumps_to_register(first) && first->vaddr != entering->target)
		return true;
	return (jumps_to_register(first) || is_plain_return(first)) &&
	       is_named_thunk(text, entering->target);
}

/* A jump to a thunk in its own function is an ordinary one, and the probe goes on the thunk. */
static bool stays_inside(const struct text *text, const struct insn *jump)
{
	struct extent extent;

	return !image_is_plt(text->image, jump->vaddr) &&
	       image_extent_at(text->image, jump->vaddr, &extent) && jump->target >= extent.start &&
	       jump->target < extent.end;
}

static bool may_start_thunk(const struct text *text, uint64_t vaddr)
{
	struct bytes bytes = image_bytes(text->image, vaddr);

	return bytes.data && (!text->architecture->may_start_thunk ||
			      text->architecture->may_start_thunk(bytes.data, bytes.size));
}

static bool see_through(const struct text *text, struct insn *insn)
{
	struct thunk thunk;
	struct insn first;
	uint64_t start = insn->target;

	if (!may_start_thunk(text, insn->target) || !decode_past_fences(text, insn->target, &first))
		return false;
	if (insn->flow == FLOW_CALL && read_retpoline(text, &first, &thunk)) {
		insn->flow = thunk.flow;
		if (insn->target - end_of(insn) <= MAX_TRAP_BYTES)
			start = end_of(insn);
	} else if (!read_thunk(text, insn, &first, &thunk) ||
		   (insn->flow == FLOW_CALL && thunk.flow == FLOW_RETURN)) {
		return false;
	} else if (insn->flow == FLOW_JUMP) {
		if (insn->flags & INSN_REFUSED || stays_inside(text, insn))
			return false;
		insn->flow = thunk.flow;
	}
	insn->target = 0;
	insn->operand = thunk.operand;
	insn->thunk_start = start;
	insn->thunk_end = thunk.end;
	return true;
}

bool thunks_decode(struct image *image, const struct architecture *architecture,
		   struct decoding *decoding, uint64_t vaddr, struct insn *insn)
{
	const struct text text = { image, architecture };
	uint32_t sums = decoding->sums, indexed = decoding->indexed;

	if (!decode(&text, decoding, vaddr, insn))
		return false;
	if (!insn->target || insn->flow == FLOW_BRANCH || !see_through(&text, insn) ||
	    insn->flow != FLOW_JUMP)
		return true;
	if (sums >> insn->operand.base & 1)
		insn->flags |= INSN_TABLE_JUMP;
	if (indexed >> insn->operand.base & 1)
		insn->flags |= INSN_INDEXED_JUMP;
	return true;
}
