/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The ends of calls: those that return, and those that are given up. */
#pragma once

#include "keys.h"
#include "slowest.h"
#include "why_frames.h"

/* What ended a call: an enum probe_kind, and these. */
#define END_KIND_MASK 3
#define END_AT_ENTRY (1 << 2) /* one hit was both its entry and its exit */

/* What became of a call that is given up. */
enum fate {
	FATE_UNWOUND, /* at some time since the thread's last hit */
	FATE_NO_ROOM,
	FATE_UNWOUND_NOW, /* when `thread->now` was read */
	FATE_UNSEEN,      /* it returns where no probe is */
};

/* Where the end of a call is counted; NULL if that is done with, or not to be done. */
static __always_inline struct totals *frame_totals(const struct frame *frame,
						   const struct totals_key *key)
{
	struct totals *sums =
		is_before_reset(frame->sequence) ? NULL : totals_at(key, frame->function);

	if (!sums || !is_outdated(frame->function, frame->sequence))
		return sums;
	add(&sums->lost_outdated, 1);
	return NULL;
}

/* Whether a call that has been unwound has also been noticed at once. */
static __always_inline bool sees_unwinding(const struct thread *thread)
{
	return control.sees_unwinding && !thread->unwinds_unseen;
}

/* Whether one of the probes that could have ended the call has been given up since it began. */
static __always_inline bool has_lost_exit(const struct frame *frame)
{
	struct return_key key = { .function = frame->function };
	const __u64 *mark = bpf_map_lookup_elem(&return_sites, &key);

	return mark && frame->sequence < *mark;
}

static __always_inline void frame_time_unwound(struct thread *thread, const struct frame *top,
					       struct totals *sums)
{
	for (__u32 slot = SLOT_WALL; slot <= SLOT_CPU; slot++) {
		const struct frame_event *event = &top->events[slot];

		thread->figures[slot] = not_negative(
			thread->now[slot] - event->start - thread->stack.overhead[slot] +
			event->overhead_at_start -
			control.costs.inside[top->entry_kind % ENTRY_KINDS][PROBE_STEPPED][slot]);
		add(&sums->unwound_ns[slot], thread->figures[slot]);
	}
	add(&sums->unwound_timed, 1);
	if (record_is_admitted(thread->figures[SLOT_WALL])) {
		record_describe(thread, false, true);
		record_send(thread);
	}
}

static __always_inline int frame_abandon(struct thread *thread, enum fate fate)
{
	struct frame *top = thread ? frame_top(thread) : NULL;

	if (!top)
		return 0;
	if (!frame_is_counted(thread, top))
		return frame_discard(thread);
	struct totals_key key = frame_key(top);
	struct totals *sums = frame_totals(top, &key);
	if (!sums)
		return frame_discard(thread);
	if (fate == FATE_NO_ROOM || fate == FATE_UNSEEN ||
	    (!is_at_span(thread) && has_lost_exit(top))) {
		add(fate == FATE_NO_ROOM ? &sums->lost_no_room : &sums->unseen, 1);
		return frame_discard(thread);
	}
	add(&sums->unwound, 1);
	if (is_at_span(thread))
		return frame_discard(thread);
	if (fate == FATE_UNWOUND)
		thread->unwinds_unseen |= !top->is_region;
	else if (sees_unwinding(thread) && top->strays == thread->stack.strays)
		frame_time_unwound(thread, top, sums);
	/* A goroutine's positions are negative, and never in doubt. */
	if (thread->may_stray && (__s64)top->position > 0) {
		struct pair place = { thread->exec_id, top->position };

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

VERIFIED_ONCE int frames_abandon(struct thread *thread, __u64 position, __u32 fate)
{
	struct frame_walk walk = { thread, position, fate };

	if (thread)
		bpf_loop(MAX_DEPTH, unwind_one, &walk, 0);
	return 0;
}

/* Gives up the frames that are deeper than `position`. Returns whether the top one left is there.
 */
static __always_inline bool frames_unwind(struct thread *thread, __u64 position)
{
	if (thread->stack.top_position - 1 < position - 1)
		frames_abandon(thread, position, FATE_UNWOUND);
	return thread->stack.top_position == position;
}

/* The calls that are deeper than `position` have been unwound just now. */
static __always_inline void frames_unwound(struct thread *thread, __u64 position)
{
	if (thread->stack.top_position - 1 >= position - 1)
		return;
	clock_read(thread);
	frames_abandon(thread, position, FATE_UNWOUND_NOW);
}

/* Returns whether the top frame, which has just returned, is counted. If not, it is gone. */
VERIFIED_ONCE int frame_judge_return(struct thread *thread)
{
	struct frame *top = has_verdicts() && thread ? frame_top(thread) : NULL;

	if (!top)
		return false;
	if (has_spans && top->points)
		thread->returned_points = thread->returned_points << 16 | top->points;
	if (value_room && top->verdict <= CALL_UNDECIDED && !top->is_span &&
	    frame_values_of(top)->reads_at_return && !is_outdated(top->function, top->sequence))
		values_return(thread, frame_values_of(top)->rules);
	if (frame_is_counted(thread, top))
		return true;
	for_each_slot(slot)
		thread->stack.overhead[slot] += control.costs.recording_uncounted[slot];
	frame_discard(thread);
	return false;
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
	struct chunk_key key = { .totals = frame_key(top) };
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
	if (has_regions && top->is_region) {
		inside = control.costs.inside_region;
		recording = control.costs.recording_region;
	}
	__u64 nesting = records_paths ? top->nesting : OUTERMOST;
	for_each_slot(slot) {
		struct frame_event *event = &top->events[slot];
		__s64 raw = (__s64)not_negative(thread->now[slot] - event->start);
		__s64 cost = stack->overhead[slot] - event->overhead_at_start + inside[slot];
		/* Too much may be taken out, but a call is never less than the calls within it. */
		__u64 value = event->in_callees + not_negative(raw - cost - event->in_callees);

		thread->figures[slot] = value;
		stack->overhead[slot] += recording[slot];
		key.slot = slot;
		if (value != (__u64)raw)
			add((__u64 *)&sums->events[slot].subtracted, raw - value);
		if (value)
			totals_add_sample(&sums->events[slot], event, &key, value, nesting);
	}
	if (nesting)
		path_leave(thread);
	bool is_incomplete = top->gaps != stack_gaps(thread);
	__u32 keeping = keeping_for(thread->figures[SLOT_WALL], sums);
	why_call_returns(thread);
	if (keeping) {
		__u64 needed_ns = call_keep(thread, keeping | is_incomplete * KEEP_AS_INCOMPLETE);

		if (needed_ns)
			sums->slow_from_ns = needed_ns;
	}
	if (is_incomplete) {
		add(&sums->incomplete, 1);
		add(&control.gap_ns, top->gap_ns + thread->clock.gap_ns);
		thread->clock.gap_ns = 0;
	}
	/* Last, so that user space never sees a call whose samples are not there yet. */
	add(&sums->returned, 1);

	if (top->outer)
		frame_credit(thread, top->outer - 1, true);
	if (caller_of(thread, top))
		frame_credit(thread, caller_of(thread, top) - 1, false);
	frame_pop(thread, top);
	return 0;
}

/* Whether frame_judge_return() is sure to have nothing to do, which saves the call. */
static __always_inline bool frame_is_judged(struct thread *thread)
{
	struct frame *top = frame_inline(thread, top_depth(thread));

	return top && top->verdict == CALL_COUNTED && !top->points &&
	       !(value_room && frame_values_of(top)->reads_at_return);
}

static __always_inline void frame_return(struct thread *thread, __u32 how)
{
	if (!has_verdicts() || frame_is_judged(thread) || frame_judge_return(thread))
		frame_close(thread, how);
}

static long close_one(__u32 turn, struct frame_walk *walk)
{
	if (walk->thread->stack.top_position != walk->position)
		return 1;
	frame_return(walk->thread, walk->how);
	return 0;
}

/* An exit with no frame may be that of a call that was given up when the thread changed stacks. */
static __always_inline void revive_stray(struct thread *thread, __u64 position)
{
	struct pair place = { thread->exec_id, position };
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
	thread->returned_from = position;
	clock_read(thread);
	frame_return(thread, how);
	if (thread->stack.top_position == position) {
		struct frame_walk walk = { thread, position, how & ~END_AT_ENTRY };

		bpf_loop(MAX_DEPTH, close_one, &walk, 0);
	}
	return 1;
}
