/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Spans: from one point to another, at any depths. Their frames belong to the stack, and are parked
 * with it, but lie apart from its calls, from FIRST_SPAN on. There they have no order, but that
 * each lies above the `outer` one of the same span. While `thread->span_at` is set, one of them
 * takes the place of the top frame, and so begins and ends as a call does.
 */
#pragma once

#include "roles.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct point));
} points SEC(".maps");

struct span_walk {
	struct thread *thread;
	__u64 position;
	__u32 function;
	__u32 vacant; /* the lowest depth without a frame, above that of the latest */
};

static long find_latest_span(__u32 turn, struct span_walk *walk)
{
	__u32 depth = FIRST_SPAN + walk->thread->stack.span_places - 1 - turn;
	const struct frame *frame = frame_at(walk->thread, depth);

	if (!frame)
		walk->vacant = depth;
	if (!frame || frame->function != walk->function)
		return 0;
	walk->thread->span_at = depth + 1;
	return 1;
}

static long abandon_deeper_span(__u32 turn, struct span_walk *walk)
{
	struct thread *thread = walk->thread;
	const struct frame *frame = thread->span_at ? frame_top(thread) : NULL;

	if (!frame || frame->position >= walk->position)
		return 1;
	thread->outer = frame->outer;
	walk->vacant = thread->span_at - 1;
	frame_abandon(thread, FATE_UNWOUND);
	thread->span_at = thread->outer;
	return 0;
}

/*
 * Gives up the span's frames that are deeper than `position`, and sets `thread->span_at` to the
 * latest that is left, if there is one. Returns the depth for another.
 */
VERIFIED_ONCE __u32 span_find(struct thread *thread, __u32 function, __u64 position)
{
	if (!has_spans || !thread)
		return 0;
	struct span_walk walk = { thread, position, function,
				  FIRST_SPAN + thread->stack.span_places };

	bpf_loop(thread->stack.span_places, find_latest_span, &walk, 0);
	if (thread->span_at && position)
		bpf_loop(MAX_DEPTH, abandon_deeper_span, &walk, 0);
	return walk.vacant;
}

VERIFIED_ONCE int span_begin(struct thread *thread, const struct point *point, __u64 position)
{
	if (!has_spans || !thread || !point)
		return 0;
	__u32 depth = span_find(thread, point->function, position + 1);
	__u16 site_rules = thread->hit.rules;

	thread->outer = thread->span_at;
	thread->span_at = depth + 1;
	thread->called = point->function;
	thread->hit.rules = point->rules;
	call_begin(thread,
		   &(struct beginning){ .position = position,
					.function = point->function,
					.kind = thread->hit.kind,
					.is_span = true },
		   depth >= FIRST_SPAN + MAX_DEPTH ? LOSS_TOO_DEEP : LOSS_NONE);
	thread->hit.rules = site_rules;
	thread->span_at = 0;
	return 0;
}

/* Its end is the return of a call that has just got no frame. */
VERIFIED_ONCE int span_lose(struct thread *thread)
{
	struct frame *top = has_spans && thread ? frame_top(thread) : NULL;

	if (!top || !frame_is_counted(thread, top))
		return frame_discard(thread);
	struct totals_key key = frame_key(top);
	struct totals *sums = frame_totals(top, &key);

	if (sums)
		count_loss(sums, thread->hit.loss, top->function);
	return frame_discard(thread);
}

VERIFIED_ONCE int span_end(struct thread *thread, const struct point *point, __u64 position)
{
	if (!has_spans || !thread || !point)
		return 0;
	span_find(thread, point->function, point->is_level ? position : 0);
	struct frame *frame = thread->span_at ? frame_top(thread) : NULL;

	bool is_its_end = frame && (!point->is_level || frame->position == position);

	if (is_its_end && thread->hit.loss) {
		span_lose(thread);
	} else if (is_its_end) {
		clock_read(thread);
		for_each_slot(slot)
			frame->events[slot].overhead_at_start -= control.costs.inside_span[slot];
		if (frame->verdict <= CALL_UNDECIDED)
			values_return(thread, point->rules);
		frame_return(thread, thread->hit.kind);
		for_each_slot(slot)
			thread->stack.overhead[slot] += control.costs.recording_span[slot];
	}
	thread->span_at = 0;
	return 0;
}

/* `list` is 1 + the index of a site's first point. */
static __always_inline const struct point *point_at(__u32 list, __u32 place)
{
	__u32 index = list - 1 + place;

	return list ? bpf_map_lookup_elem(&points, &index) : NULL;
}

/* Acts on a site's points with that role. The hit's cost lies after an end, and before a start. */
VERIFIED_ONCE int points_reached(struct thread *thread, __u32 list, __u32 role, __u64 position)
{
	if (!has_spans || !thread)
		return 0;
	for (__u32 i = 0; i < MAX_SITE_POINTS; i++) {
		const struct point *point = point_at(list, i);

		if (!point)
			break;
		if (point->role == role && point->is_end) {
			span_end(thread, point, position);
		} else if (point->role == role && !point->is_muted && !thread->hit.loss) {
			frames_charge_hits(thread, 1);
			span_begin(thread, point, position);
			frames_charge_hits(thread, -1);
		}
		if (point->is_last)
			break;
	}
	return 0;
}

/* For the calls that this hit has ended, the first of which has the highest bits. */
static __always_inline void spans_after_returns(struct thread *thread)
{
	if (!has_spans || !thread->returned_points)
		return;
#pragma nounroll
	for (int shift = 48; shift >= 0; shift -= 16)
		points_reached(thread, (__u16)(thread->returned_points >> shift), ROLE_SPAN_RETURN,
			       thread->returned_from);
	thread->returned_points = 0;
}

static __always_inline void spans_after_entry(struct thread *thread, __u64 position)
{
	if (!has_spans || !thread->hit.loss)
		return;
	points_reached(thread, thread->hit.points, ROLE_SPAN_RETURN, position);
	thread->hit.loss = LOSS_NONE;
}

/* Whether a jump back to the function's start has led here. Unless it `enters`, that is now used.
 */
VERIFIED_ONCE int entry_is_loop(struct thread *thread, __u64 position, bool enters)
{
	if (!has_spans || !thread)
		return false;
	struct frame *top = thread->stack.top_position == position ? frame_top(thread) : NULL;
	bool is_loop = thread->stack.loop_position == position || (top && top->looped);

	if (!enters && is_loop) {
		thread->stack.loop_position = 0;
		if (top)
			top->looped = false;
	}
	return is_loop;
}

/* Before the site's other roles, so that a span holds all of a call that begins with it. */
static __always_inline void spans_at_site(struct thread *thread, const struct site *site,
					  __u32 roles, __u64 position, __u64 ip)
{
	if (!has_spans)
		return;
	if (roles & ROLE_SPAN_ENTRY && !entry_is_loop(thread, position, roles & ROLES_THAT_ENTER))
		points_reached(thread, thread->hit.points, ROLE_SPAN_ENTRY, position);
	if (roles & ROLE_SPAN_USDT) {
		__u64 exit_address = thread->exit_address;

		/* A span's caller is the function around its end. */
		thread->exit_address = ip + 1;
		thread->hit.sp -= site->frame_bytes;
		points_reached(thread, thread->hit.points, ROLE_SPAN_USDT,
			       position - site->frame_bytes);
		thread->hit.sp += site->frame_bytes;
		thread->exit_address = exit_address;
	}
}
