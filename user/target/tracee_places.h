/* Where the threads of a stopped process will go on: now, and when their signal handlers return. */
#pragma once

#include "target/tracee.h"
#include "target/tracee_proc.h"

struct place {
	uint64_t pc, sp;
	enum {
		PLACE_THREAD,
		PLACE_SLEEPER, /* a thread in uninterruptible sleep, which cannot be moved */
		PLACE_FRAME,   /* it may be the remains of one that has long been returned from */
	} kind;
	uint64_t where; /* the thread's index, or the address of the frame's pc */
};

struct places {
	struct place *items;
	size_t count;
};

/* Within tracee_while_stopped(). `space` only bounds the stacks, and may be a moment old. */
struct places places_find(struct tracee *tracee, const struct address_space *space);
bool places_within(const struct places *places, uint64_t start, uint64_t size);
int place_move(struct tracee *tracee, struct place *place, uint64_t pc);
