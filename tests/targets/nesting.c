/* Regions among functions, in every relation that a stack can show. Each shape runs 10 times. */
#include <alloca.h>
#include <pmbpf/cycle_counter.h>
#include <setjmp.h>

#include "work.h"

#define ROUNDS 10

static jmp_buf outside;
static volatile long never;

OPAQUE long leaf(long pages)
{
	touch_pages(pages);
	return kept(0);
}

/* Its regions share one stack pointer. */
OPAQUE long host(void)
{
	touch_pages(10);
	CYCLE_COUNTER_TIC(outer);
	touch_pages(20);
	CYCLE_COUNTER_TIC(inner);
	touch_pages(40);
	leaf(80);
	CYCLE_COUNTER_TOC(inner);
	CYCLE_COUNTER_TOC(outer);
	return kept(0);
}

/* A compiler gives this no frame on its usual path. */
OPAQUE void frameless(void)
{
	CYCLE_COUNTER_TIC(empty);
	CYCLE_COUNTER_TOC(empty);
}

OPAQUE long recurse(long depth)
{
	CYCLE_COUNTER_TIC(level);
	touch_pages(10);
	if (depth > 1)
		recurse(depth - 1);
	CYCLE_COUNTER_TOC(level);
	return kept(0);
}

/* The innermost call leaves its region open, which the next one's end must not close. */
OPAQUE long recurse_and_leak(long depth)
{
	CYCLE_COUNTER_TIC(leaky_level);
	if (depth == 1)
		return kept(0);
	touch_pages(10);
	recurse_and_leak(depth - 1);
	CYCLE_COUNTER_TOC(leaky_level);
	return kept(0);
}

OPAQUE long move_stack(long bytes)
{
	CYCLE_COUNTER_TIC(grown);
	__asm__ volatile("" : : "r"(alloca(bytes)));
	leaf(10);
	CYCLE_COUNTER_TOC(grown);
	{
		char array[bytes];

		__asm__ volatile("" : : "r"(array));
		CYCLE_COUNTER_TIC(shrunk);
	}
	CYCLE_COUNTER_TOC(shrunk);
	return kept(0);
}

OPAQUE long branch(long round)
{
	if (round & 1) {
		CYCLE_COUNTER_TIC(forked);
	} else {
		CYCLE_COUNTER_TIC(forked);
	}
	if (round & 2) {
		CYCLE_COUNTER_TOC(forked);
		return kept(1);
	}
	CYCLE_COUNTER_TOC(forked);
	/* This one has no beginning. */
	CYCLE_COUNTER_TOC(forked);
	return kept(0);
}

/* More often than frames may be deep. */
OPAQUE long begin_again(void)
{
	for (int i = 0; i < 500; i++) {
		CYCLE_COUNTER_TIC(again);
		CYCLE_COUNTER_TIC(again_inside);
		if (!never)
			continue;
		CYCLE_COUNTER_TOC(again_inside);
		CYCLE_COUNTER_TOC(again);
	}
	return kept(0);
}

OPAQUE long jump_out(void)
{
	CYCLE_COUNTER_TIC(escaped);
	if (!never)
		longjmp(outside, 1);
	CYCLE_COUNTER_TOC(escaped);
	return 0;
}

OPAQUE long catch_jump(void)
{
	if (!setjmp(outside))
		jump_out();
	CYCLE_COUNTER_TIC(landed);
	leaf(10);
	CYCLE_COUNTER_TOC(landed);
	return kept(0);
}

int main(void)
{
	for (long round = 0; round < ROUNDS; round++) {
		host();
		frameless();
		recurse(3);
		recurse_and_leak(3);
		move_stack(256);
		branch(round);
		begin_again();
		catch_jump();
	}
	return 0;
}
