/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The stack of calls in progress. An exit finds its entry by position, never by order: frames
 * deeper than any later probe were left without returning, and tail calls share one position.
 */
#pragma once

#include "clock.h"
#include "threads.h"
#include "totals.h"
#include "why_inside.h"

static __always_inline __u64 frame_bytes(void)
{
	return frame_size(slot_count, value_room);
}

static __always_inline struct frame_values *frame_values_of(struct frame *frame)
{
	return (void *)frame + frame_size(slot_count, 0);
}

static __always_inline bool is_at_span(const struct thread *thread)
{
	return has_spans && thread->span_at;
}

static __always_inline bool stack_has_frames(const struct stack *stack)
{
	return stack->depth || (has_spans && stack->open_spans);
}

static __always_inline __u32 top_depth(const struct thread *thread)
{
	return (is_at_span(thread) ? thread->span_at : thread->stack.depth) - 1;
}

/* That of the frame that is about to open. */
static __always_inline __u32 next_depth(const struct thread *thread)
{
	return is_at_span(thread) ? thread->span_at - 1 : thread->stack.depth;
}

/* 1 + the depth of the frame whose `self` leaves the top one out, or 0. */
static __always_inline __u32 caller_of(const struct thread *thread, const struct frame *top)
{
	return is_at_span(thread) ? top->outer : thread->stack.depth - 1;
}

/* In a run with values, the rest of `thread->frames` is a struct recent_keys. */
static __always_inline __u64 inline_frames_bytes(void)
{
	return INLINE_FRAME_BYTES - (value_room ? sizeof(struct recent_keys) : 0);
}

static __always_inline struct frame *frame_inline(struct thread *thread, __u64 depth)
{
	__u64 offset = depth * frame_bytes();

	barrier_var(offset);
	if (depth < thread->stack.spilled || offset > inline_frames_bytes() - frame_bytes())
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
	__u32 depth = top_depth(thread);

	return depth + 1 ? frame_at(thread, depth) : NULL;
}

/* What stands in for the return address of a call with a uretprobe. */
static __always_inline __u64 trampoline_address(void)
{
	return BPF_CORE_READ(bpf_get_current_task_btf(), mm, uprobes_state.xol_area, vaddr);
}

/* Where this hit returns to. */
static __always_inline __u64 return_address_of(const struct thread *thread)
{
	__u64 address = thread->exit_address;

	if (!address)
		bpf_probe_read_user(&address, sizeof(address), (const void *)thread->exit_sp);
	return address;
}

/* What turns an address in the mapping into an offset in its file. */
static __always_inline __u64 mapping_file_bias(struct vm_area_struct *mapping)
{
	return BPF_CORE_READ(mapping, vm_pgoff) * page_bytes - BPF_CORE_READ(mapping, vm_start);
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

/* Like that for `thread->hit`, any number of times. */
VERIFIED_ONCE int frames_charge_hits(struct thread *thread, int count)
{
	__u64 kind = has_spans && thread ? thread->hit.kind : PROBE_KINDS;

	barrier_var(kind);
	if (!thread || kind >= PROBE_KINDS)
		return 0;
	for_each_slot(slot)
		thread->stack.overhead[slot] += count * control.costs.hit[kind][slot];
	return 0;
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

static __always_inline void frame_free(struct thread *thread, __u32 depth)
{
	struct pair key = { thread->stack.id, depth };

	if (!frame_inline(thread, depth))
		bpf_map_delete_elem(&deep_frames, &key);
}

static __always_inline void frame_pop(struct thread *thread, const struct frame *top)
{
	struct stack *stack = &thread->stack;

	if (is_at_span(thread)) {
		if (has_why && stack->why.history)
			inside_close(thread, thread->span_at - 1, -1);
		frame_free(thread, thread->span_at - 1);
		if (!--stack->open_spans)
			stack->span_places = 0;
		else if (thread->span_at - FIRST_SPAN == stack->span_places)
			stack->span_places--;
		return;
	}
	why_frame_ends(thread);
	stack->latest[top->function % LATEST_BUCKETS] = top->displaced;
	stack->top_position = top->caller_position;
	frame_free(thread, --stack->depth);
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
	if (caller_of(thread, top)) {
		for_each_slot(slot)
			thread->figures[slot] = top->events[slot].in_callees;
		frame_credit(thread, caller_of(thread, top) - 1, false);
	}
	thread->clock.gap_ns = 0;
	frame_pop(thread, top);
	return 0;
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
	struct frame *frame = frame_inline(thread, next_depth(thread));

	if (frame)
		return frame;
	if (!stack->id)
		stack->id = new_id();
	struct pair key = { stack->id, next_depth(thread) };
	return lookup_or_create(&deep_frames, &key);
}

/* How a call, a region or a span begins. */
struct beginning {
	__u64 position;
	__u32 function, return_address;
	__u32 roles; /* of its site */
	__u8 kind, skipped;
	bool has_uretprobe, is_span;
	bool needs_no_frame; /* if it is filtered */
};

static __always_inline void frame_push(struct thread *thread, struct frame *frame)
{
	struct stack *stack = &thread->stack;
	struct recursion_search search = { thread, frame->function };
	__u16 *latest = &stack->latest[frame->function % LATEST_BUCKETS];

	thread->outer = *latest;
	if (thread->outer)
		bpf_loop(MAX_DEPTH, find_outer_call, &search, 0);
	frame->caller_position = stack->top_position;
	stack->top_position = frame->position;
	frame->displaced = *latest;
	*latest = ++stack->depth;
}

static __always_inline void frame_add_span(struct thread *thread, struct frame *frame)
{
	struct stack *stack = &thread->stack;

	stack->open_spans++;
	if (thread->span_at - FIRST_SPAN > stack->span_places)
		stack->span_places = thread->span_at - FIRST_SPAN;
}

/* Returns nonzero if there is no room for the frame. For a span, `thread->outer` is set. */
static __always_inline int frame_open(struct thread *thread, const struct beginning *call,
				      __u64 sequence)
{
	struct stack *stack = &thread->stack;
	struct frame *frame = frame_create(thread);

	if (!frame)
		return 1;
	frame->position = call->position;
	frame->sequence = sequence;
	frame->gap_ns = 0;
	frame->is_region = (call->roles & ROLE_REGION_BEGIN) != 0;
	if (records_paths) {
		frame->parent_path = thread->parent_path;
		frame->nesting = thread->nesting;
		frame->path_shard = thread->path_shard;
	}
	if (has_verdicts()) {
		frame->verdict = thread->verdict;
		frame->is_span = call->is_span;
		frame->points = call->roles & ROLE_SPAN_RETURN ? thread->hit.points : 0;
	}
	frame->function = call->function;
	frame->called = thread->called;
	frame->tid = thread->tid;
	frame->entry_kind = call->kind;
	frame->has_uretprobe = call->has_uretprobe;
	frame->tail_called = frame->looped = frame->awaits_return = false;
	frame->return_address = call->return_address;
	frame->strays = stack->strays;
	if (call->is_span)
		frame_add_span(thread, frame);
	else
		frame_push(thread, frame);
	frame->outer = thread->outer;

	clock_read(thread);
	frame->gaps = stack_gaps(thread);
	if (slowest_count)
		frame->run_queue_ns = thread->run_queue_ns;
	if (thread->clock.gap_ns)
		frame_take_gap(thread, stack->depth - (call->is_span ? 1 : 2));
	for_each_slot(slot) {
		frame->events[slot] = (struct frame_event){
			.start = thread->now[slot],
			.overhead_at_start = stack->overhead[slot] +
					     call->skipped * control.costs.instruction[slot],
		};
	}
	return 0;
}
