/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The record of a single call: for the slowest, and for the ring that user space listens to. */
#pragma once

#include "frames.h"

/* Never woken for: user space comes by on a timer. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ended_calls SEC(".maps");

/* Sets `thread->slow_call`, but for its caller. The top frame ended with `thread->figures`. */
VERIFIED_ONCE int record_describe(struct thread *thread, bool is_incomplete, bool is_unwound)
{
	struct frame *top = (slowest_count || ring_bytes) && thread ? frame_top(thread) : NULL;

	if (!top)
		return 0;
	const struct stack *stack = &thread->stack;
	struct slow_call *call = &thread->slow_call;

	call->started_ns = top->events[SLOT_WALL].start;
	call->ended_ns = thread->now[SLOT_WALL];
	call->stack = stack->goroutine ?: stack->was_parked ? stack->id : 0;
	call->run_queue_ns = not_negative(thread->run_queue_ns - top->run_queue_ns);
	call->pid = thread->pid;
	call->tid = thread->tid;
	call->is_incomplete = is_incomplete;
	call->has_split = knows_run_queue_time();
	call->is_unwound = is_unwound;
	bpf_get_current_comm(call->thread_name, sizeof(call->thread_name));
	for_each_slot(slot)
		call->figures[slot] = is_unwound && slot > SLOT_CPU ? 0 : thread->figures[slot];
	return 0;
}

/* Whether a call that long is to be sent. One that should be, but cannot, is counted. */
static __always_inline bool record_is_admitted(__u64 wall_ns)
{
	if (!ring_bytes || wall_ns < slower_than_ns)
		return false;
	if (bpf_ringbuf_query(&ended_calls, BPF_RB_AVAIL_DATA) < ring_bytes - RING_SLACK_BYTES &&
	    READ_ONCE(control.record_allowance) > 0) {
		add((__u64 *)&control.record_allowance, -1);
		return true;
	}
	add(&control.records_missed, 1);
	return false;
}

/* To a record, which has room for them. */
static __always_inline void record_values(void *to, struct frame *frame)
{
	if (value_room)
		bpf_probe_read_kernel(to, value_room * sizeof(struct value),
				      &frame_values_of(frame)->key.value);
}

/* Sends the top frame's record, once it is described. */
VERIFIED_ONCE int record_send(struct thread *thread)
{
	struct frame *top = ring_bytes && thread ? frame_top(thread) : NULL;

	if (!top)
		return 0;
	struct sent_call *sent = bpf_ringbuf_reserve(
		&ended_calls, sent_call_bytes(slot_count) + value_room * sizeof(struct value), 0);
	if (!sent) {
		add(&control.records_missed, 1);
		return 0;
	}
	sent->function = top->function;
	bpf_probe_read_kernel(&sent->call, sent_call_bytes(slot_count) - sizeof(sent->function),
			      &thread->slow_call);
	record_values((void *)sent + sent_call_bytes(slot_count), top);
	bpf_ringbuf_submit(sent, BPF_RB_NO_WAKEUP);
	return 0;
}
