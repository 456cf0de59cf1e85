/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* To which calls and spans in progress a short wait or a callee is added. */
#pragma once

#include "frames.h"

/* Plain loops, since calls can nest no deeper here. */
#define WHY_LATEST_SPANS 8
#define WHY_UNCOUNTED_CALLERS 4

/* The depth of the open span with so many places above it, or 0. Spans pass nothing on. */
VERIFIED_ONCE __u32 why_span_since(struct thread *thread, __u32 above, __u64 from_ns,
				   __u64 until_ns)
{
	if (!has_why || !has_spans || !thread || above >= thread->stack.span_places)
		return 0;
	__u32 depth = FIRST_SPAN + thread->stack.span_places - 1 - above;
	const struct frame *span = frame_at(thread, depth);

	return span && span->events[SLOT_WALL].start - from_ns <= until_ns - from_ns ? depth : 0;
}

VERIFIED_ONCE int why_add_short_wait(struct thread *thread, __u32 reason, __u64 ns)
{
	if (!has_why || !thread || !ns)
		return 0;
	if (thread->stack.depth)
		inside_add_wait(thread, thread->stack.depth - 1, reason, ns);
#pragma nounroll
	for (__u32 i = 0; has_spans && i < WHY_LATEST_SPANS && i < thread->stack.span_places; i++) {
		__u32 depth = why_span_since(thread, i, 0, ~0ULL);

		if (depth)
			inside_add_wait(thread, depth, reason, ns);
	}
	return 0;
}

/*
 * The top frame has returned with `thread->figures`. It is a callee of the nearest call that is
 * counted, and of each span that began between the two.
 */
VERIFIED_ONCE int why_add_callee(struct thread *thread)
{
	const struct frame *top = has_why && thread ? frame_top(thread) : NULL;
	__u64 caller_began_ns = 0;

	if (!top)
		return 0;
#pragma nounroll
	for (__u32 up = 2; up < 2 + WHY_UNCOUNTED_CALLERS && up <= thread->stack.depth; up++) {
		const struct frame *caller = frame_at(thread, thread->stack.depth - up);

		if (!caller || (has_verdicts() && caller->verdict > CALL_UNDECIDED))
			continue;
		caller_began_ns = caller->events[SLOT_WALL].start;
		inside_add_callee(thread, thread->stack.depth - up, top->function);
		break;
	}
#pragma nounroll
	for (__u32 i = 0; has_spans && i < WHY_LATEST_SPANS && i < thread->stack.span_places; i++) {
		__u32 depth =
			why_span_since(thread, i, caller_began_ns, top->events[SLOT_WALL].start);

		if (depth)
			inside_add_callee(thread, depth, top->function);
	}
	return 0;
}

static __always_inline void why_call_returns(struct thread *thread)
{
	if (has_why && !is_at_span(thread) &&
	    (thread->stack.depth > 1 || (has_spans && thread->stack.open_spans)))
		why_add_callee(thread);
}
