/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Who called whom: a nested call is also counted under the path of the measured calls above it. */
#pragma once

#include "frames.h"

struct parent_search {
	struct thread *thread;
	__u32 depth;
};

static __always_inline bool is_uncounted(const struct frame *frame)
{
	return has_verdicts() && frame->verdict >= CALL_FILTERED;
}

/* An outdated call may have ended long ago, so it is nobody's parent. */
static long skip_outdated(__u32 turn, struct parent_search *search)
{
	struct frame *frame = frame_at(search->thread, search->thread->stack.depth - 1 - turn);

	if (!frame || is_before_reset(frame->sequence))
		return 1;
	if (is_uncounted(frame) || is_outdated(frame->function, frame->sequence))
		return 0;
	search->depth = search->thread->stack.depth - turn;
	return 1;
}

/* 1 + the depth of the nearest call that can be trusted, or 0. */
VERIFIED_ONCE __u32 path_find_parent(struct thread *thread)
{
	struct parent_search search = { .thread = thread };

	if (thread)
		bpf_loop(at_most(thread->stack.depth, MAX_PATH_LENGTH), skip_outdated, &search, 0);
	return search.depth;
}

/* Counts a call from the top frame. If it did, it notes in `thread` where. */
VERIFIED_ONCE int path_enter(struct thread *thread, __u32 function, __u64 sequence)
{
	struct frame *parent = records_paths && thread ? frame_top(thread) : NULL;

	if (parent && (parent->sequence != sequence || is_uncounted(parent))) {
		__u32 found = path_find_parent(thread);

		parent = found ? frame_at(thread, found - 1) : NULL;
	}
	if (!parent)
		return 0;
	struct path_key key = { totals_key_of(function, thread->tid, sequence),
				parent->parent_path };
	if (thread->stack.depth < MAX_PATH_LENGTH)
		key.parent = path_extend(key.parent, parent->function);
	else if (!control.path_was_too_long)
		control.path_was_too_long = true;
	if (key.parent == NO_PATH)
		return 0;

	struct path_totals *sums = lookup_or_create(&paths, &key);
	if (!sums) {
		if (!control.paths_were_full)
			control.paths_were_full = true;
		return 0;
	}
	if (!value_room || thread->verdict == CALL_COUNTED)
		add(&sums->calls, 1);
	/* The parent may end up filtered, but the tree still needs a node for it. */
	if (value_room && parent->verdict == CALL_UNDECIDED && !parent->nesting)
		lookup_or_create(&paths, &(struct path_key){ totals_key_of(parent->function,
									   thread->tid, sequence),
							     NO_PATH });
	thread->nesting = NESTED;
	thread->parent_path = key.parent;
	thread->path_shard = key.totals.shard;
	return 0;
}

/* Its entry's shard is sure to exist. */
static __always_inline struct path_totals *path_of(const struct frame *frame)
{
	struct path_key key = {
		{ frame->function, per_thread ? frame->tid : frame->path_shard,
		  frame->sequence >> EPOCH_SHIFT },
		frame->parent_path,
	};

	return bpf_map_lookup_elem(&paths, &key);
}

/* For a top frame that was undecided at its entry. */
VERIFIED_ONCE int path_count(struct thread *thread)
{
	struct frame *top = value_room && records_paths && thread ? frame_top(thread) : NULL;
	struct path_totals *sums = top ? path_of(top) : NULL;

	if (sums)
		add(&sums->calls, 1);
	return 0;
}

/* The top frame returned with `thread->figures`. */
VERIFIED_ONCE int path_leave(struct thread *thread)
{
	struct frame *top = records_paths && thread ? frame_top(thread) : NULL;

	if (!top)
		return 0;
	struct path_totals *sums = path_of(top);
	if (!sums)
		return 0;
	for_each_slot(slot) {
		__u64 self = thread->figures[slot] - top->events[slot].in_callees;

		if (self)
			add(&sums->self[slot], self);
	}
	return 0;
}
