/* What each byte of a function is, and of the padding after it, as far as a patch must know. */
#pragma once

#include <sys/param.h>

#include "core/lookup.h"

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

static inline unsigned survey_marks(const struct survey *survey, uint64_t vaddr)
{
	return vaddr >= survey->start && vaddr < survey->padded_end
		       ? survey->marks[vaddr - survey->start]
		       : MARK_PINNED | MARK_LANDING;
}

static inline void survey_mark(struct survey *survey, uint64_t start, uint64_t end, unsigned marks)
{
	for (uint64_t at = MAX(start, survey->start); at < MIN(end, survey->padded_end); at++)
		survey->marks[at - survey->start] |= marks;
}

static inline bool survey_has(const struct survey *survey, uint64_t vaddr, unsigned marks)
{
	return survey_marks(survey, vaddr) & marks;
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
