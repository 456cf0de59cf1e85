/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Regions: stretches of a function between two markers. Their frames lie among those of functions,
 * one byte off the stack pointer: deeper than the function around them, and less deep than its
 * callees. So a region that is left without its end is given up like any other frame.
 */
#pragma once

#include "roles.h"

struct region_search {
	struct thread *thread;
	__u64 sp;
	__u32 region, site_address;
	__u32 depth; /* 1 + that of the frame that was found, or 0 */
};

static __always_inline struct frame *region_search_at(struct region_search *search, __u32 turn)
{
	return frame_at(search->thread, search->thread->stack.depth - 1 - turn);
}

static __always_inline bool region_began_at(const struct frame *frame, __u64 sp)
{
	return frame->is_region && frame->position + 1 - sp <= 2;
}

static long abandon_top(__u32 turn, struct region_search *search)
{
	frame_abandon(search->thread, FATE_UNWOUND);
	return 0;
}

/* Gives up frames until `depth` are left. */
VERIFIED_ONCE int frames_cut(struct thread *thread, __u32 depth)
{
	struct region_search search = { .thread = thread };

	if (has_regions && thread && thread->stack.depth > depth)
		bpf_loop(thread->stack.depth - depth, abandon_top, &search, 0);
	return 0;
}

/*
 * Where a call pushes nothing, a function at the stack pointer is either a callee that was left
 * unseen, or the one around the region, with no frame of its own and its return address untouched.
 */
static __always_inline __u64 region_position(struct thread *thread, __u64 sp, __u32 link)
{
	if (RETURN_ADDRESS_BYTES || frames_unwind(thread, sp - 1))
		return sp - 1;
	struct frame *top = thread->stack.top_position == sp ? frame_top(thread) : NULL;

	if (top && link == (top->has_uretprobe ? (__u32)trampoline_address() : top->return_address))
		return sp - 1;
	return sp + 1;
}

static long find_same_beginning(__u32 turn, struct region_search *search)
{
	struct frame *frame = region_search_at(search, turn);

	if (!frame || !region_began_at(frame, search->sp))
		return 1;
	if (frame->function != search->region || frame->return_address != search->site_address)
		return 0;
	search->depth = search->thread->stack.depth - turn;
	return 1;
}

VERIFIED_ONCE int region_begin(struct thread *thread, struct site *site, __u64 sp,
			       __u32 site_address, __u32 link)
{
	/* Where it is not used, clang would not pass it, and the verifier would miss it. */
	barrier_var(link);
	if (!has_regions || !thread || !site)
		return 0;
	struct region_search search = { thread, sp, site->function, site_address, 0 };
	__u64 position = region_position(thread, sp, link);

	/* A recursion is deeper, so the same marker at the same depth shows that an end was missed.
	 */
	if (frames_unwind(thread, position))
		bpf_loop(thread->stack.depth, find_same_beginning, &search, 0);
	if (search.depth)
		frames_cut(thread, search.depth - 1);
	return enter(thread, site, position, false, site_address);
}

/*
 * An end belongs to the beginning at the same stack pointer, or if alloca or a push has moved that,
 * to the latest. It cannot end a region from outside a measured call that is still running.
 */
static long find_beginning(__u32 turn, struct region_search *search)
{
	struct frame *frame = region_search_at(search, turn);

	if (!frame)
		return 1;
	if (!frame->is_region)
		return frame->position >= search->sp + !RETURN_ADDRESS_BYTES &&
		       !is_outdated(frame->function, frame->sequence);
	if (frame->function != search->region)
		return 0;
	if (!search->depth || region_began_at(frame, search->sp))
		search->depth = search->thread->stack.depth - turn;
	return frame->position + 1 >= search->sp;
}

VERIFIED_ONCE int region_end(struct thread *thread, struct site *site, __u64 sp)
{
	if (!has_regions || !thread || !site)
		return 0;
	struct region_search search = { .thread = thread, .sp = sp, .region = site->function };

	bpf_loop(thread->stack.depth, find_beginning, &search, 0);
	if (!search.depth)
		return 0;
	if (search.depth != thread->stack.depth)
		frames_cut(thread, search.depth);
	clock_read(thread);
	frame_return(thread, site->kind);
	return 0;
}
