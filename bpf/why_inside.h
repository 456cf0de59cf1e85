/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The sums for each call in progress: its short waits by reason, and its callees. A call that has
 * neither has no entry. A wait is added to the innermost call, which passes it on when it ends.
 */
#pragma once

#include "state.h"

/* By history and depth. */
struct {
	GROWING_MAP(struct pair);
	__uint(value_size, sizeof(struct why_inside));
} insides SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} why_records SEC(".maps");

/* How full the ring may be for a record to go in. The rest is for the slowest calls. */
#define WHY_ROOM_FOR_ANY (WHY_RING_BYTES / 4 * 3)
#define WHY_WAKES_AT (WHY_RING_BYTES / 8)

/* Returns whether there was room. User space comes by on a timer, unless the ring fills up. */
static __always_inline bool why_send(struct thread *thread, struct why_record *record, __u64 bytes,
				     bool is_for_slowest)
{
	__u64 used = bpf_ringbuf_query(&why_records, BPF_RB_AVAIL_DATA);

	record->time_ns = bpf_ktime_get_ns();
	record->history = thread->stack.why.history;
	record->pid = thread->pid;
	record->tid = thread->tid;
	if ((is_for_slowest || used < WHY_ROOM_FOR_ANY) &&
	    !bpf_ringbuf_output(&why_records, record, bytes,
				used < WHY_WAKES_AT && used + bytes + 8 >= WHY_WAKES_AT
					? BPF_RB_FORCE_WAKEUP
					: BPF_RB_NO_WAKEUP))
		return true;
	add(&why_control.lost, 1);
	return false;
}

static __always_inline __u64 why_history(struct thread *thread)
{
	if (!thread->stack.why.history)
		thread->stack.why.history = new_id();
	return thread->stack.why.history;
}

/* NULL if the entry at that depth is not one that is used again. */
static __always_inline __u8 *inside_state(struct thread *thread, __u64 depth)
{
	__u64 index = depth < REUSED_CALLS ? depth : depth - FIRST_SPAN + REUSED_CALLS;

	barrier_var(index);
	if ((depth >= REUSED_CALLS && depth < FIRST_SPAN) || index >= REUSED_CALLS + REUSED_SPANS)
		return NULL;
	barrier_var(thread);
	return &thread->stack.why.insides[index];
}

static __always_inline struct why_inside *inside_at(struct thread *thread, __u64 depth)
{
	struct pair key = { why_history(thread), depth };
	struct why_inside *inside = lookup_or_create(&insides, &key);
	__u8 *state = inside_state(thread, depth);

	if (!inside)
		add(&why_control.lost, 1);
	if (state)
		*state = INSIDE_IN_USE;
	return inside;
}

/* NULL if nothing has been added to it. */
static __always_inline struct why_inside *inside_find(struct thread *thread, __u64 depth)
{
	struct pair key = { thread->stack.why.history, depth };
	const __u8 *state = inside_state(thread, depth);

	return state && *state != INSIDE_IN_USE ? NULL : bpf_map_lookup_elem(&insides, &key);
}

/* The stack has no frames, and its history ends. */
VERIFIED_ONCE int insides_free(struct thread *thread)
{
	if (!has_why || !thread)
		return 0;
#pragma nounroll
	for (__u64 i = 0; i < REUSED_CALLS + REUSED_SPANS; i++) {
		struct pair key = { thread->stack.why.history,
				    i < REUSED_CALLS ? i : i - REUSED_CALLS + FIRST_SPAN };

		if (thread->stack.why.insides[i] != INSIDE_ABSENT)
			bpf_map_delete_elem(&insides, &key);
		thread->stack.why.insides[i] = INSIDE_ABSENT;
	}
	return 0;
}

/* The scheduler's hook may interrupt a probe that is adding to the same sum. */
static __always_inline void why_sum_add(struct why_sum *sum, __u64 count, __u64 ns)
{
	add(&sum->count, count);
	add(&sum->ns, ns);
}

VERIFIED_ONCE int inside_add_wait(struct thread *thread, __u64 depth, __u64 reason, __u64 ns)
{
	struct why_inside *inside = has_why && thread ? inside_at(thread, depth) : NULL;

	barrier_var(reason);
	if (!inside || reason >= WAIT_REASONS)
		return 0;
	inside->has_waits = true;
	why_sum_add(&inside->short_waits[reason], 1, ns);
	return 0;
}

/* A call of `function` has returned with `thread->figures` to the call at `depth`. */
VERIFIED_ONCE int inside_add_callee(struct thread *thread, __u64 depth, __u64 function)
{
	struct why_inside *inside = has_why && thread ? inside_at(thread, depth) : NULL;

	if (!inside)
		return 0;
	__u64 count = inside->callee_count, at = 0;

#pragma nounroll
	while (at < MAX_CALLEES && at < count && inside->callees[at].function != function)
		at++;
	barrier_var(at);
	struct why_sum *sum = &inside->other_callees;
	if (at < MAX_CALLEES) {
		struct why_callee *callee = &inside->callees[at];

		if (at == count) {
			*callee = (struct why_callee){ .function = function };
			inside->callee_count = count + 1;
		}
		sum = &callee->sum;
	}
	sum->count++;
	sum->ns += thread->figures[SLOT_WALL];
	return 0;
}

/* Ends the entry at `depth`, and adds its waits to that at `outer_depth` unless that is -1. */
VERIFIED_ONCE int inside_close(struct thread *thread, __u64 depth, __s64 outer_depth)
{
	struct why_inside *inside = has_why && thread ? inside_find(thread, depth) : NULL;

	if (!inside)
		return 0;
	if (inside->has_waits) {
		struct why_inside *outer = outer_depth >= 0 ? inside_at(thread, outer_depth) : NULL;

		if (outer)
			outer->has_waits = true;
		for (int reason = 0; outer && reason < WAIT_REASONS; reason++) {
			const struct why_sum *sum = &inside->short_waits[reason];

			if (sum->count)
				why_sum_add(&outer->short_waits[reason], sum->count, sum->ns);
		}
		__builtin_memset(inside->short_waits, 0, sizeof(inside->short_waits));
	}
	inside->has_waits = inside->callee_count = 0;
	inside->other_callees = (struct why_sum){ 0 };

	struct pair key = { thread->stack.why.history, depth };
	__u8 *state = inside_state(thread, depth);
	if (state)
		*state = INSIDE_CLEAR;
	else
		bpf_map_delete_elem(&insides, &key);
	return 0;
}

/* The top frame is about to be removed, whatever has become of its call. */
static __always_inline void why_frame_ends(struct thread *thread)
{
	if (has_why && thread->stack.why.history)
		inside_close(thread, thread->stack.depth - 1, (__s64)thread->stack.depth - 2);
}

/* User space will ask about the call that `thread->slow_call` describes, which is at `depth`. */
VERIFIED_ONCE int why_keep(struct thread *thread, __u64 depth, __u32 function, bool is_ranked)
{
	if (!has_why || !thread)
		return 0;
	struct why_inside *inside = inside_find(thread, depth);

	if (!inside && (is_ranked || thread->stack.why.sent_ns > thread->slow_call.started_ns))
		inside = inside_at(thread, depth);
	if (!inside)
		return 0;
	__u64 count = inside->callee_count;

	barrier_var(count);
	if (count > MAX_CALLEES)
		return 0;
	inside->record.type = WHY_END;
	inside->record.function = function;
	inside->record.is_ranked = is_ranked;
	inside->record.started_ns = thread->slow_call.started_ns;
	inside->record.end.wall_ns = thread->figures[SLOT_WALL];
	inside->record.end.epoch = control.sequence >> EPOCH_SHIFT;
	why_send(thread, &inside->record,
		 offsetof(struct why_inside, callees) + count * sizeof(struct why_callee),
		 is_ranked);
	if (is_ranked && !thread->why.ranked_ns)
		thread->why.ranked_ns = inside->record.time_ns;
	return 0;
}
