/*
 * The stack of calls in progress, as in bpf/frames.h and bpf/exits.h. A frame notes only the wall
 * time at its entry. A thread's waits are rare, so each is given to the top frame when it is
 * noticed.
 */
#pragma once

#include "slow.h"

#define for_each_wait_slot(slot) for (__u32 slot = SLOT_OFF_CPU; slot < HOOK_SLOT_COUNTERS; slot++)

/* What became of a call that is given up. */
enum fate {
	FATE_UNWOUND, /* at some time since the thread's last hit */
	FATE_UNWOUND_NOW,
	FATE_NO_ROOM,
	FATE_UNSEEN, /* it returns where no hook is */
};

HOT __u64 function_bit(__u32 function)
{
	return 1ULL << function % 64;
}

HOT struct call *frame_outer(struct call *frame, __u32 function)
{
	for (; unlikely(frame->functions & function_bit(function)); frame = frame->caller) {
		if (frame->function == function)
			return frame;
	}
	return NULL;
}

/* Sets all but its start. */
HOT void frame_fill(struct call *frame, struct call *caller, struct node *node, __u32 function,
		    __u64 position, __u64 return_address)
{
	frame->position = position;
	frame->node = node;
	frame->on_path = node->record;
	frame->in_callees_ns = frame->in_recursion_ns = 0;
	frame->parent_path = caller->path;
	frame->path = node->path;
	frame->functions = caller->functions | function_bit(function);
	frame->outer = frame_outer(caller, function);
	frame->return_address = return_address;
	frame->function = function;
	frame->flags = 0;
	if (unlikely(frame->depth >= MAX_PATH_LENGTH)) {
		frame->path = caller->path;
		if (frame->depth > MAX_PATH_LENGTH && frame->path != NO_PATH)
			raise_flag(&shared.control.path_was_too_long);
	}
}

HOT void call_count(const struct node *node, struct path_record *on_path)
{
	node->totals->calls++;
	on_path->calls++;
	barrier();
}

/* Too much may be taken out, but a call is never less than the calls within it. */
HOT __u64 frame_wall_ns(const struct call *frame, __u64 end_ns, __u64 overhead_ns)
{
	__u64 from_ns = frame->start_ns + (overhead_ns - frame->overhead_at_start_ns);

	/* The compiler would begin the sum with the end, which is the last to be known. */
	__asm__("" : "+r"(from_ns));
	return (__s64)(end_ns - from_ns) > (__s64)frame->in_callees_ns ? end_ns - from_ns
								       : frame->in_callees_ns;
}

/*
 * Ends the top frame's part in the stack. It comes before the call's end is counted: a signal
 * handler that never returns then leaves the call open, and does not end it twice.
 */
HOT void frame_pop(struct thread *thread, const struct call *top, __u64 wall_ns, __u64 recursion_ns)
{
	struct call *outer = top->outer;

	thread->top = top->caller;
	barrier();
	top->caller->in_callees_ns += wall_ns;
	if (unlikely(outer))
		outer->in_recursion_ns += recursion_ns;
}

HOT void count_on_cpu(const struct call *top, const struct node *node, __u64 own_ns, __u64 end_ns)
{
	struct hook_sums *sums = &node->totals->on_cpu;
	__u64 wall_ns = own_ns + top->in_callees_ns;

	sums_add(sums, wall_ns, top->in_callees_ns, top->in_recursion_ns);
	sums->subtracted += (__s64)(end_ns - top->start_ns - wall_ns);
	top->on_path->self[HOOK_SLOT_ON_CPU] += own_ns;
}

/* NULL for the root, and if there is no room, which makes the call incomplete. */
RARE struct waits *frame_waits(struct call *frame)
{
	if (!frame->depth)
		return NULL;
	struct waits *waits =
		frame->waits ? frame->waits : (frame->waits = allocate(sizeof(*waits)));

	if (!waits) {
		frame->flags |= FRAME_STRAYED;
	} else if (!(frame->flags & FRAME_WAITED)) {
		for (__u32 slot = 0; slot < HOOK_SLOTS; slot++)
			waits->own[slot] = waits->in_callees[slot] = waits->in_recursion[slot] = 0;
		for (__u32 i = 0; i < HOOK_COUNTERS; i++)
			waits->subtracted[i] = 0;
		frame->flags |= FRAME_WAITED;
	}
	return waits;
}

/* Passes on all of the top frame's waits if it has `returned`, and else those of its callees. */
RARE void waits_pass_on(const struct call *top, bool has_returned)
{
	const struct waits *waits = top->waits;
	struct waits *caller = waits ? frame_waits(top->caller) : NULL;
	struct waits *outer = waits && top->outer ? frame_waits(top->outer) : NULL;

	for (__u32 i = 0; caller && i < HOOK_COUNTERS; i++)
		caller->subtracted[i] += waits->subtracted[i];
	for (__u32 slot = SLOT_OFF_CPU; slot < HOOK_SLOTS; slot++) {
		if (caller) {
			caller->in_callees[slot] += waits->in_callees[slot];
			(has_returned ? caller->in_callees : caller->own)[slot] += waits->own[slot];
		}
		if (outer)
			outer->in_recursion[slot] +=
				has_returned ? waits->own[slot] + waits->in_callees[slot]
					     : waits->in_recursion[slot];
	}
}

/* Removes the top frame without figures of its own. What its callees used is passed on. */
HOT void frame_discard(struct thread *thread, struct call *top)
{
	frame_pop(thread, top, top->in_callees_ns, top->in_recursion_ns);
	top->caller->flags |= top->flags & FRAME_INHERITED;
	if (top->flags & FRAME_WAITED)
		waits_pass_on(top, false);
}

HOT __u32 frame_began_in(const struct thread *thread, const struct call *frame)
{
	return frame->flags & FRAME_MOVED && frame->began_in != thread->serial ? frame->began_in
									       : 0;
}

HOT __u64 frame_key_tag(const struct call *frame)
{
	return frame->flags & FRAME_HAS_VALUES ? frame->values->key_tag : 0;
}

/* False if there is no room. */
RARE bool frame_renew(struct thread *thread, struct call *frame)
{
	__u32 began_in = frame_began_in(thread, frame);
	struct node *path = node_of(thread, frame->parent_path, frame->function, began_in);
	__u64 tag = frame_key_tag(frame);
	struct node *node =
		path && tag ? key_node(thread, frame->function, began_in, tag, NULL) : path;

	if (!node || (frame->flags & FRAME_HAS_VALUES && !values_prepare(thread))) {
		count_dropped();
		return false;
	}
	frame->node = node;
	frame->on_path = path->record;
	return true;
}

/* Counts a call at its end, or leaves it out. It does neither twice, even if the hook is left. */
RARE void frame_decide(struct thread *thread, struct hit *hit, struct call *frame)
{
	struct totals_record *totals = thread->charged = frame->node->totals;
	bool is_outdated = frame->flags & FRAME_OUTDATED;

	frame->flags ^= FRAME_UNDECIDED | FRAME_FILTERED;
	barrier();
	struct node *node = values_decide(thread, is_outdated ? NULL : hit, frame->values,
					  frame->node, frame_began_in(thread, frame));

	totals->undecided--;
	if (!node)
		return;
	frame->node = node;
	node->totals->outdated += is_outdated;
	call_count(node, frame->on_path);
	frame->flags &= ~FRAME_FILTERED;
}

/*
 * Where the end of a call is counted; NULL if that is done with, or not to be done. `hit` is its
 * return, or NULL.
 */
HOT struct node *frame_node(struct thread *thread, struct hit *hit, struct call *frame)
{
	if (frame->flags & FRAME_BEFORE_RESET ||
	    (frame->flags & FRAME_NEEDS_NODE && !frame_renew(thread, frame)))
		return NULL;
	if (hit)
		hit->vectors = thread->vectors;
	if (frame->flags & FRAME_UNDECIDED && thread->reading)
		frame_decide(thread, hit, frame);
	if (frame->flags & FRAME_FILTERED)
		return NULL;
	if (!(frame->flags & FRAME_OUTDATED))
		return frame->node;
	frame->node->totals->lost_outdated++;
	return NULL;
}

/* Whether a call that has been unwound has also been noticed at once. */
HOT bool sees_unwinding(const struct thread *thread)
{
	return shared.control.sees_unwinding && !thread->unwinds_unseen;
}

HOT struct stray *stray_at(__u64 position)
{
	return &heap.strays[hash_bits(position, STRAY_BITS)];
}

HOT void frame_time_unwound(struct thread *thread, const struct call *top,
			    struct totals_record *totals)
{
	const struct waits *waits = top->flags & FRAME_WAITED ? top->waits : NULL;
	__u64 wall_ns = frame_wall_ns(top, thread->now_ns, thread->overhead_ns);
	__u64 off_ns = waits ? waits->own[SLOT_OFF_CPU] + waits->in_callees[SLOT_OFF_CPU] : 0;

	totals->unwound_ns[SLOT_WALL] += wall_ns;
	totals->unwound_ns[SLOT_CPU] += not_negative(wall_ns - off_ns);
	totals->unwound_timed++;
	if (!given.settings.tells_calls || wall_ns < given.settings.slower_than_ns)
		return;
	thread->figures[SLOT_WALL] = wall_ns;
	thread->figures[SLOT_CPU] = not_negative(wall_ns - off_ns);
	call_tell(thread, top, TOLD_UNWOUND);
}

RARE void frame_abandon(struct thread *thread, enum fate fate)
{
	struct call *top = thread->top;
	struct node *node = top->depth ? frame_node(thread, NULL, top) : NULL;

	frame_discard(thread, top);
	if (!node)
		return;
	struct totals_record *totals = node->totals;

	if (fate == FATE_NO_ROOM || fate == FATE_UNSEEN) {
		++*(fate == FATE_NO_ROOM ? &totals->lost_no_room : &totals->unseen);
		return;
	}
	totals->unwound++;
	if (fate == FATE_UNWOUND)
		thread->unwinds_unseen |= !(top->flags & FRAME_REGION);
	else if (sees_unwinding(thread) && !(top->flags & FRAME_STRAYED) && !heap.lacks_ticks)
		frame_time_unwound(thread, top, totals);
	/* A goroutine's positions are negative, and never in doubt. */
	if (thread->may_stray && (__s64)top->position > 0)
		*stray_at(top->position) =
			(struct stray){ top->position,
					top->return_address,
					frame_key_tag(top),
					top->function,
					given.settings.per_thread
						? frame_began_in(thread, top) ?: thread->serial
						: 0,
					thread->sequence >> EPOCH_SHIFT,
					process.origin.serial };
}

/* Gives up the frames that are deeper than `position`. */
HOT void frames_abandon(struct thread *thread, __u64 position, enum fate fate)
{
	for (int turn = 0; unlikely(thread->top->position < position) && turn < MAX_DEPTH; turn++)
		frame_abandon(thread, fate);
}

/* The same. Returns the top one left if it is at that position, and else NULL. */
HOT struct call *frames_unwind(struct thread *thread, __u64 position)
{
	frames_abandon(thread, position, FATE_UNWOUND);
	struct call *top = thread->top;

	return top->position == position && top->depth ? top : NULL;
}

/* Counts a call that has waited, and sets `thread->figures`. */
RARE void count_with_waits(struct thread *thread, const struct call *top, const struct node *node,
			   __u64 own_ns)
{
	struct waits *waits = top->waits;

	/* The scheduler's clock is another, so a wait can seem a little longer than its call. */
	if (waits->own[SLOT_OFF_CPU] > own_ns)
		waits->own[SLOT_OFF_CPU] = own_ns;
	for (__u32 slot = HOOK_SLOT_COUNTERS; slot < HOOK_SLOTS; slot++)
		waits->own[slot] = not_negative(waits->own[slot]);
	waits->own[SLOT_WALL] = own_ns;
	waits->in_callees[SLOT_WALL] = top->in_callees_ns;
	waits->in_recursion[SLOT_WALL] = top->in_recursion_ns;
	waits->own[SLOT_CPU] = own_ns - waits->own[SLOT_OFF_CPU];
	waits->in_callees[SLOT_CPU] =
		not_negative(top->in_callees_ns - waits->in_callees[SLOT_OFF_CPU]);
	waits->in_recursion[SLOT_CPU] =
		not_negative(top->in_recursion_ns - waits->in_recursion[SLOT_OFF_CPU]);
	for (__u32 slot = 0; slot < HOOK_SLOTS; slot++) {
		__u64 value = thread->figures[slot] = waits->own[slot] + waits->in_callees[slot];

		if (!value || slot == HOOK_SLOT_RUN_QUEUE)
			continue;
		struct sums_record *part = part_of(thread, node->totals, RECORD_SUMS, slot, 0);

		if (!part) {
			count_dropped();
			continue;
		}
		sums_add(&part->sums, value, waits->in_callees[slot], waits->in_recursion[slot]);
		if (slot >= HOOK_SLOT_COUNTERS)
			part->sums.subtracted +=
				(__s64)waits->subtracted[slot - HOOK_SLOT_COUNTERS];
		histogram_add(thread, node->totals, slot, value);
		top->on_path->self[slot] += waits->own[slot];
	}
	node->totals->on_cpu.subtracted +=
		(__s64)(thread->now_ns - top->start_ns - thread->figures[SLOT_WALL]);
	waits_pass_on(top, true);
}

/* The top frame returned at `thread->now_ns`. */
RARE void frame_close(struct thread *thread, struct hit *hit)
{
	struct call *top = thread->top;
	struct node *node = top->depth ? frame_node(thread, hit, top) : NULL;

	if (!node || top->flags & FRAME_STRAYED || heap.lacks_ticks) {
		frame_discard(thread, top);
		if (node)
			node->totals->left_out++;
		return;
	}
	struct totals_record *totals = node->totals;
	__u64 wall_ns = frame_wall_ns(top, thread->now_ns, thread->overhead_ns);
	__u64 own_ns = wall_ns - top->in_callees_ns;
	bool is_slow = wall_ns >= totals->slow_from_ns;

	frame_pop(thread, top, wall_ns, wall_ns);
	top->caller->flags |= top->flags & FRAME_INHERITED;
	if (top->flags & FRAME_WAITED && top->waits) {
		count_with_waits(thread, top, node, own_ns);
	} else {
		count_on_cpu(top, node, own_ns, thread->now_ns);
		histogram_add(thread, totals, HOOK_SLOT_ON_CPU, wall_ns);
		for (__u32 slot = 0; is_slow && slot < HOOK_SLOTS; slot++)
			thread->figures[slot] = slot <= SLOT_CPU ? wall_ns : 0;
	}
	if (is_slow)
		slow_call_note(thread, hit, top, totals, frame_began_in(thread, top));
	totals->incomplete +=
		top->flags & FRAME_INCOMPLETE || (given.settings.has_clocks && !has_clock(thread));
	/* Last, so that pmbpf never sees a call whose samples are not there yet. */
	__atomic_store_n(&totals->returned, totals->returned + 1, __ATOMIC_RELEASE);
}

/* An exit with no frame may be that of a call that was given up when the thread changed stacks. */
RARE void revive_stray(struct thread *thread, __u64 position, __u64 return_address)
{
	struct stray *stray = stray_at(position);

	if (stray->return_address != return_address || stray->process != process.origin.serial ||
	    stray->epoch != thread->sequence >> EPOCH_SHIFT ||
	    !SWAP_IF(&stray->position, position, 0))
		return;
	__u32 began_in = stray->began_in == thread->serial ? 0 : stray->began_in;
	const struct node *keyed =
		stray->key_tag ? key_node(thread, stray->function, began_in, stray->key_tag, NULL)
			       : NULL;
	struct totals_record *totals =
		keyed ? keyed->totals : totals_of(thread, stray->function, began_in);

	if (totals)
		totals->revived++;
}

/* Ends the calls at `position`. Returns whether there were any. */
HOT bool frames_return(struct thread *thread, struct hit *hit, __u64 position)
{
	if (thread->loop_position == position)
		thread->loop_position = 0;
	if (!frames_unwind(thread, position))
		return false;
	for (int turn = 0; thread->top->position == position && turn < MAX_DEPTH; turn++)
		frame_close(thread, hit);
	return true;
}

/*
 * The frames were last looked at in that sequence number and shard. Marks those that have been
 * outdated since, so that no other code needs to look.
 */
RARE void frames_review(struct thread *thread, __u64 sequence, __u32 serial)
{
	struct call *frame = &thread->stack->root;
	bool was_reset = (sequence ^ thread->sequence) >> EPOCH_SHIFT;

	while (frame != thread->top && frame->callee) {
		frame = frame->callee;
		frame->flags |= FRAME_NEEDS_NODE;
		if (was_reset)
			frame->flags |= FRAME_OUTDATED | FRAME_BEFORE_RESET;
		else if (is_outdated(frame->function, sequence, thread->sequence))
			frame->flags |= FRAME_OUTDATED;
		/* An outdated call may have ended long ago, so it is nobody's parent. */
		if (frame->flags & FRAME_OUTDATED)
			frame->path = frame->caller->path;
		if (given.settings.per_thread && serial != thread->serial &&
		    !(frame->flags & FRAME_MOVED)) {
			frame->began_in = serial;
			frame->flags |= FRAME_MOVED;
		}
	}
	if (is_outdated(0, sequence, thread->sequence))
		thread->loop_position = 0;
}
