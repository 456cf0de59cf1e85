/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The stack of calls in progress. An exit finds its entry by position, never by order: frames
 * deeper than any later probe were left without returning, and tail calls share one position.
 */
#pragma once

#include "clock.h"
#include "processes.h"
#include "totals.h"

/* What ended a call: an enum probe_kind, and these. */
#define END_KIND_MASK 3
#define END_AT_JUMP (1 << 2)  /* the callee of a tail call is missing from it */
#define END_AT_ENTRY (1 << 3) /* one hit was both its entry and its exit */

static __always_inline __u64 frame_bytes(void)
{
	return offsetof(struct frame, events) + (__u64)slot_count * sizeof(struct frame_event);
}

static __always_inline struct frame *frame_inline(struct thread *thread, __u64 depth)
{
	__u64 offset = depth * frame_bytes();

	barrier_var(offset);
	if (depth < thread->stack.spilled || offset > INLINE_FRAME_BYTES - frame_bytes())
		return NULL;
	return (void *)thread->frames + offset;
}

static __always_inline struct frame *frame_at(struct thread *thread, __u32 depth)
{
	struct frame *frame = frame_inline(thread, depth);

	if (frame)
		return frame;
	struct pair key = { thread->stack.id, depth };
	return bpf_map_lookup_elem(&deep_frames, &key);
}

static __always_inline struct frame *frame_top(struct thread *thread)
{
	return thread->stack.depth ? frame_at(thread, thread->stack.depth - 1) : NULL;
}

static __always_inline __u32 stack_gaps(const struct thread *thread)
{
	return thread->clock.gaps - thread->stack.foreign_gaps;
}

/* The latest gap was in the frame at `depth`, if there is one. It matters if that call returns. */
VERIFIED_ONCE int frame_take_gap(struct thread *thread, __u32 depth)
{
	if (!thread)
		return 0;
	struct frame *frame = depth < thread->stack.depth ? frame_at(thread, depth) : NULL;

	if (frame)
		frame->gap_ns += thread->clock.gap_ns;
	thread->clock.gap_ns = 0;
	return 0;
}

static __always_inline void frames_charge_hit(struct thread *thread, __u64 kind)
{
	barrier_var(kind);
	if (kind >= PROBE_KINDS)
		return;
	for_each_slot(slot)
		thread->stack.overhead[slot] += control.costs.hit[kind][slot];
}

/* Adds `thread->figures` to an outer frame. */
VERIFIED_ONCE int frame_credit(struct thread *thread, __u32 depth, bool as_recursion)
{
	struct frame *frame = thread ? frame_at(thread, depth) : NULL;

	if (!frame)
		return 0;
	if (as_recursion) {
		for_each_slot(slot)
			frame->events[slot].in_recursion += thread->figures[slot];
	} else {
		for_each_slot(slot)
			frame->events[slot].in_callees += thread->figures[slot];
	}
	return 0;
}

static __always_inline void frame_pop(struct thread *thread, const struct frame *top)
{
	struct stack *stack = &thread->stack;
	struct pair key = { stack->id, stack->depth - 1 };

	stack->latest[top->function % LATEST_BUCKETS] = top->displaced;
	stack->top_position = top->caller_position;
	if (!frame_inline(thread, key.place))
		bpf_map_delete_elem(&deep_frames, &key);
	stack->depth = key.place;
	if (stack->spilled > stack->depth)
		stack->spilled = stack->depth;
}

/* Removes the top frame without figures of its own. What its callees used is passed on. */
VERIFIED_ONCE int frame_discard(struct thread *thread)
{
	struct frame *top = thread ? frame_top(thread) : NULL;

	if (!top)
		return 0;
	if (top->outer) {
		for_each_slot(slot)
			thread->figures[slot] = top->events[slot].in_recursion;
		frame_credit(thread, top->outer - 1, true);
	}
	if (thread->stack.depth > 1) {
		for_each_slot(slot)
			thread->figures[slot] = top->events[slot].in_callees;
		frame_credit(thread, thread->stack.depth - 2, false);
	}
	thread->clock.gap_ns = 0;
	frame_pop(thread, top);
	return 0;
}

/* Where the end of a call is counted; NULL if that is done with, or not to be done. */
static __always_inline struct totals *frame_totals(const struct frame *frame,
						   const struct totals_key *key)
{
	struct totals *sums = is_before_reset(frame->period) ? NULL : totals_at(key);

	if (!sums || !is_outdated(frame->function, frame->period))
		return sums;
	add(&sums->lost_outdated, 1);
	return NULL;
}

static __always_inline int frame_abandon(struct thread *thread, bool for_lack_of_room)
{
	struct frame *top = thread ? frame_top(thread) : NULL;

	if (!top)
		return 0;
	struct totals_key key = totals_key_of(top->function, top->tid, top->period);
	struct totals *sums = frame_totals(top, &key);
	if (!sums)
		return frame_discard(thread);
	add(for_lack_of_room ? &sums->lost_no_room : &sums->unwound, 1);
	/* A goroutine's positions are negative, and never in doubt. */
	if (thread->may_stray && !for_lack_of_room && (__s64)top->position > 0) {
		struct pair place = { thread->image, top->position };

		bpf_map_update_elem(&strays, &place, &key, BPF_ANY);
	}
	return frame_discard(thread);
}

struct frame_walk {
	struct thread *thread;
	__u64 position;
	__u32 how;
};

static long unwind_one(__u32 turn, struct frame_walk *walk)
{
	__u64 top = walk->thread->stack.top_position;

	if (!top || top >= walk->position)
		return 1;
	frame_abandon(walk->thread, walk->how);
	return 0;
}

VERIFIED_ONCE int frames_abandon(struct thread *thread, __u64 position, bool for_lack_of_room)
{
	struct frame_walk walk = { thread, position, for_lack_of_room };

	if (thread)
		bpf_loop(MAX_DEPTH, unwind_one, &walk, 0);
	return 0;
}

/* Gives up the frames that are deeper than `position`. Returns whether the top one left is there.
 */
static __always_inline bool frames_unwind(struct thread *thread, __u64 position)
{
	if (thread->stack.top_position - 1 < position - 1)
		frames_abandon(thread, position, false);
	return thread->stack.top_position == position;
}

static __always_inline __u64 not_negative(__s64 value)
{
	__s64 sign = value >> 63;

	barrier_var(sign);
	return value & ~sign;
}

/* The top frame returned when `thread->now` was read. */
VERIFIED_ONCE int frame_close(struct thread *thread, __u32 how)
{
	struct frame *top = thread ? frame_top(thread) : NULL;
	__u64 exit_kind = how & END_KIND_MASK;

	barrier_var(exit_kind);
	if (!top || exit_kind >= PROBE_KINDS)
		return 0;
	struct stack *stack = &thread->stack;
	struct chunk_key key = { .totals = totals_key_of(top->function, top->tid, top->period) };
	struct totals *sums = frame_totals(top, &key.totals);
	if (!sums)
		return frame_discard(thread);
	if (top->strays != stack->strays) {
		add(&sums->left_out, 1);
		return frame_discard(thread);
	}

	__u64 entry_kind = top->entry_kind % ENTRY_KINDS;
	const __s64 *inside = how & END_AT_ENTRY ? control.costs.inside_one_hit
						 : control.costs.inside[entry_kind][exit_kind];
	const __s64 *recording = control.costs.recording[entry_kind][exit_kind];
	for_each_slot(slot) {
		struct frame_event *event = &top->events[slot];
		__s64 raw = (__s64)not_negative(thread->now[slot] - event->start);
		__s64 cost = stack->overhead[slot] - event->overhead_at_start + inside[slot];
		__u64 value = not_negative(raw - cost);

		thread->figures[slot] = value;
		stack->overhead[slot] += recording[slot];
		key.slot = slot;
		if (value != (__u64)raw)
			add((__u64 *)&sums->events[slot].subtracted, raw - value);
		if (value)
			totals_add_sample(&sums->events[slot], event, &key, value);
	}
	if (how & END_AT_JUMP || top->gaps != stack_gaps(thread)) {
		add(&sums->incomplete, 1);
		add(&control.gap_ns, top->gap_ns + thread->clock.gap_ns);
		thread->clock.gap_ns = 0;
	}
	/* Last, so that the loader never sees a call whose samples are not there yet. */
	add(&sums->returned, 1);

	if (top->outer)
		frame_credit(thread, top->outer - 1, true);
	if (stack->depth > 1)
		frame_credit(thread, stack->depth - 2, false);
	frame_pop(thread, top);
	return 0;
}

static long close_one(__u32 turn, struct frame_walk *walk)
{
	if (walk->thread->stack.top_position != walk->position)
		return 1;
	frame_close(walk->thread, walk->how);
	return 0;
}

/* An exit with no frame may be that of a call that was given up when the thread changed stacks. */
static __always_inline void revive_stray(struct thread *thread, __u64 position)
{
	struct pair place = { thread->image, position };
	struct totals_key *key = bpf_map_lookup_elem(&strays, &place);
	struct totals *sums = key ? bpf_map_lookup_elem(&totals, key) : NULL;

	if (sums && !bpf_map_delete_elem(&strays, &place))
		add(&sums->revived, 1);
}

/* Ends the calls at `position`. Returns whether there were any. */
VERIFIED_ONCE int frames_return(struct thread *thread, __u64 position, __u32 how)
{
	if (!thread)
		return 0;
	if (thread->stack.loop_position == position)
		thread->stack.loop_position = 0;
	if (!frames_unwind(thread, position)) {
		if (thread->may_stray)
			revive_stray(thread, position);
		return 0;
	}
	clock_read(thread);
	frame_close(thread, how);
	if (thread->stack.top_position == position) {
		struct frame_walk walk = { thread, position, how & ~END_AT_ENTRY };

		bpf_loop(MAX_DEPTH, close_one, &walk, 0);
	}
	return 1;
}

struct recursion_search {
	struct thread *thread;
	__u32 function;
};

static long find_outer_call(__u32 turn, struct recursion_search *search)
{
	struct thread *thread = search->thread;
	struct frame *frame = thread->outer ? frame_at(thread, thread->outer - 1) : NULL;

	if (!frame || frame->function == search->function)
		return 1;
	thread->outer = frame->displaced;
	return 0;
}

static __always_inline struct frame *frame_create(struct thread *thread)
{
	struct stack *stack = &thread->stack;
	struct frame *frame = frame_inline(thread, stack->depth);

	if (frame)
		return frame;
	if (!stack->id)
		stack->id = new_id();
	struct pair key = { stack->id, stack->depth };
	return lookup_or_create(&deep_frames, &key);
}

/* Returns nonzero if there is no room for the frame. */
static __always_inline int frame_open(struct thread *thread, struct site *site, __u64 position,
				      __u64 period, __u32 return_address, bool has_uretprobe)
{
	struct stack *stack = &thread->stack;
	struct recursion_search search = { thread, site->function };
	__u16 *latest = &stack->latest[site->function % LATEST_BUCKETS];

	thread->outer = *latest;
	if (thread->outer)
		bpf_loop(MAX_DEPTH, find_outer_call, &search, 0);
	struct frame *frame = frame_create(thread);
	if (!frame)
		return 1;
	frame->position = position;
	frame->period = period;
	frame->gap_ns = 0;
	frame->caller_position = stack->top_position;
	stack->top_position = position;
	frame->function = site->function;
	frame->tid = thread->tid;
	frame->outer = thread->outer;
	frame->displaced = *latest;
	frame->entry_kind = site->kind;
	frame->has_uretprobe = has_uretprobe;
	frame->tail_called = frame->looped = false;
	frame->return_address = return_address;
	frame->strays = stack->strays;
	*latest = ++stack->depth;

	clock_read(thread);
	frame->gaps = stack_gaps(thread);
	if (thread->clock.gap_ns)
		frame_take_gap(thread, stack->depth - 2);
	for_each_slot(slot) {
		frame->events[slot] = (struct frame_event){
			.start = thread->now[slot],
			.overhead_at_start = stack->overhead[slot] +
					     site->skipped * control.costs.instruction[slot],
		};
	}
	return 0;
}
