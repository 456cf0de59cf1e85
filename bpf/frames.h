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

	why_frame_ends(thread);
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
				      __u64 sequence, __u32 return_address, bool has_uretprobe)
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
	frame->sequence = sequence;
	frame->gap_ns = 0;
	frame->is_region = (site->roles & ROLE_REGION_BEGIN) != 0;
	if (records_paths) {
		frame->parent_path = thread->parent_path;
		frame->nesting = thread->nesting;
		frame->path_shard = thread->path_shard;
	}
	frame->caller_position = stack->top_position;
	stack->top_position = position;
	frame->function = site->function;
	frame->called = thread->called;
	frame->tid = thread->tid;
	frame->outer = thread->outer;
	frame->displaced = *latest;
	frame->entry_kind = site->kind;
	frame->has_uretprobe = has_uretprobe;
	frame->tail_called = frame->looped = frame->awaits_return = false;
	frame->return_address = return_address;
	frame->strays = stack->strays;
	*latest = ++stack->depth;

	clock_read(thread);
	frame->gaps = stack_gaps(thread);
	if (slowest_count)
		frame->run_queue_ns = thread->run_queue_ns;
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
