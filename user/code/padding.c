#include "code/padding.h"

#define MAX_PADDING_BYTES 64

uint64_t padding_end(struct code *code, uint64_t end)
{
	struct extent extent;
	struct insn insn;
	uint64_t at = end;

	while (at - end < MAX_PADDING_BYTES && image_is_code(code->image, at) &&
	       !image_extent_at(code->image, at, &extent) && code_decode_raw(code, at, &insn) &&
	       insn.flags & INSN_PADDING && image_is_code(code->image, at + insn.length - 1) &&
	       !image_extent_at(code->image, at + insn.length - 1, &extent))
		at += insn.length;
	return at;
}

/* A function that ends in a call with its frame on the stack does not run on into the next. */
static bool never_returns(struct code *code, const struct survey *survey, uint64_t vaddr)
{
	struct extent next;

	return vaddr == survey->end && survey_has(survey, vaddr, MARK_AFTER_CALL) &&
	       image_is_mid_frame(code->image, vaddr - 1) &&
	       image_extent_at(code->image, survey->padded_end, &next) && next.has_unwind_info &&
	       !image_is_mid_frame(code->image, survey->padded_end);
}

/* Padding is there for an alignment, so it is shorter than the alignment of its end. */
static void mark_gap(struct survey *survey, uint64_t start)
{
	const unsigned others = MARK_LANDING | MARK_UNSURE | MARK_PINNED;
	uint64_t end = start;

	for (uint64_t at = start;
	     (survey_marks(survey, at) & (MARK_FILLER | others)) == MARK_FILLER;) {
		at++;
		if ((at == survey->padded_end || survey_has(survey, at, MARK_START)) &&
		    at - start < (at & -at))
			end = at;
	}
	survey_mark(survey, start, end, MARK_DEAD);
}

static bool stops_before(struct code *code, const struct survey *survey, uint64_t at, uint64_t next)
{
	struct insn insn;

	if (!survey_has(survey, at, MARK_ENDS_FLOW))
		return never_returns(code, survey, next);
	/* A handler may go on after a trap, but not out of the function. */
	return !survey_has(survey, at, MARK_PINNED | MARK_FILLER) ||
	       (next == survey->end && code_decode_raw(code, at, &insn) && insn.flow == FLOW_STOP &&
		at + insn.length == next);
}

void padding_mark_dead(struct code *code, struct survey *survey)
{
	for (uint64_t at = survey->start, next; at < survey->padded_end; at = next) {
		next = survey_next(survey, at);
		if (!survey_has(survey, at, MARK_DEAD) && survey_has(survey, next, MARK_FILLER) &&
		    stops_before(code, survey, at, next))
			mark_gap(survey, next);
	}
}
