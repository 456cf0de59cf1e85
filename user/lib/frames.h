/* A thread's stack of open regions. What the usual TIC and TOC need is inline. */
#pragma once

#include "lib/counting.h"

#define INLINED static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
/* A reader that sees the new count also sees what was written before it. */
#define COUNT(figure) atomic_store_explicit(&(figure), PEEK(figure) + 1, memory_order_release)

INLINED struct instant read_clock(const struct thread *thread, bool counts_cycles)
{
	return counts_cycles ? cycles_read_only(&thread->cycles)
			     : (struct instant){ read_time_stamp(), 0 };
}

INLINED struct instant now(const struct thread *thread)
{
	if (thread->cycles.only)
		return read_clock(thread, true);
	return settings.counts_cycles ? cycles_read_all(&thread->cycles)
				      : read_clock(thread, false);
}

extern _Thread_local struct thread *this_thread;
/* The same for the usual TIC and TOC, which read one counter: NULL with several kinds of core. */
extern _Thread_local struct thread *quick_thread;

void frames_open(struct thread *thread, struct region *region);
/* Gives up the calls that were opened after `kept`. */
void frames_unwind_to(struct thread *thread, const struct frame *kept);
/* Takes what the library has spent on setting itself up out of the calls that are open. */
void frames_discount_since(struct thread *thread, struct instant start);
/* Opens anew, in `thread`, the calls that are open in `old`. */
void frames_reopen(struct thread *thread, const struct thread *old);

INLINED void enter(struct thread *thread)
{
	POKE(thread->is_busy, true);
	atomic_signal_fence(memory_order_seq_cst);
}

INLINED void leave(struct thread *thread)
{
	atomic_signal_fence(memory_order_seq_cst);
	POKE(thread->is_busy, false);
}

/* `ticks` is how much of it the frame below is not to count as its own. */
INLINED void pop(struct thread *thread, struct frame *top, uint64_t ticks)
{
	thread->top = top - 1;
	top[-1].inner_ticks += ticks;
}

INLINED void push(struct thread *thread, const struct region *label, struct counter *counter,
		  bool counts_cycles)
{
	struct frame *frame = ++thread->top;

	COUNT(counter->calls);
	frame->label = label;
	frame->counter = counter;
	frame->total_at_start = PEEK(counter->total);
	frame->inner_ticks = 0;
	if (counts_cycles)
		frame->start = read_clock(thread, true);
	else
		frame->start.ticks = read_time_stamp();
}
