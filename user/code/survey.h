/* What each byte of a function is, and of the padding after it, as far as a patch must know. */
#pragma once

#include "code/code.h"

enum mark {
	MARK_START = 1 << 0,      /* of an instruction */
	MARK_LANDING = 1 << 1,    /* a thread can get here other than from the instruction before */
	MARK_UNSURE = 1 << 2,     /* or may, by a jump whose targets are not known */
	MARK_PINNED = 1 << 3,     /* it must stay as it is */
	MARK_DEAD = 1 << 4,       /* padding that nothing runs or reads */
	MARK_FILLER = 1 << 5,     /* it looks like padding */
	MARK_ENDS_FLOW = 1 << 6,  /* at an instruction that never falls through */
	MARK_AFTER_CALL = 1 << 7, /* a return address */
	MARK_BOUNDARY = 1 << 8,   /* the function's entry, or what may be a way out of it */
	MARK_UNUSUAL = 1 << 9, /* a load of the stack pointer, or what may be a region's marker */
};

struct survey {
	struct key key;
	uint64_t start, end; /* of the function */
	uint64_t padded_end;
	bool has_unknown_targets;
	bool is_complete;
	uint16_t marks[];
};

/* Of the innermost function there; NULL if there is none. It lasts as long as `code`. */
const struct survey *survey_at(struct code *code, uint64_t vaddr);

static inline unsigned survey_marks(const struct survey *survey, uint64_t vaddr)
{
	return vaddr >= survey->start && vaddr < survey->padded_end
		       ? survey->marks[vaddr - survey->start]
		       : MARK_PINNED | MARK_LANDING;
}

/* The address after the instruction at `vaddr`. */
static inline uint64_t survey_next(const struct survey *survey, uint64_t vaddr)
{
	do
		vaddr++;
	while (vaddr < survey->padded_end && !(survey_marks(survey, vaddr) & MARK_START));
	return vaddr;
}

/* That of the instruction before it, if `vaddr` is not the function's start. */
static inline uint64_t survey_previous(const struct survey *survey, uint64_t vaddr)
{
	do
		vaddr--;
	while (vaddr > survey->start && !(survey_marks(survey, vaddr) & MARK_START));
	return vaddr;
}
