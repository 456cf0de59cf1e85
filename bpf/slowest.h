/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Each function's slowest calls. A probe may take no lock, so a call's record is first stored whole
 * under its rank. That rank then displaces the function's lowest, whose record is deleted. The rank
 * in a place only rises, so one that is still there after a scan is still the lowest.
 */
#pragma once

#include "records.h"

#define MAX_RANKED_NS ((1ULL << (64 - RANK_SHIFT)) - 2)
/* A contest is repeated only when another call has just won it. */
#define CONTEST_ATTEMPTS 1024

struct contest {
	__u64 *ranks;
	__u64 lowest, lowest_at;
	__u64 challenger; /* with 0, it only finds the lowest */
	__u64 loser;      /* the challenger, the rank that it displaced, or 0 */
	bool is_decided;
};

/* Both loops in one, since calls can nest no deeper here. */
static long contest_turn(__u32 turn, struct contest *contest)
{
	__u64 at = slowest_count ? turn % slowest_count : 0;

	barrier_var(at);
	if (at >= slowest_count)
		return 1;
	__u64 rank = READ_ONCE(contest->ranks[at]);
	if (!at || rank < contest->lowest) {
		contest->lowest = rank;
		contest->lowest_at = at;
	}
	if (at + 1 < slowest_count)
		return 0;

	at = contest->lowest_at;
	rank = contest->lowest;
	barrier_var(at);
	if (at < slowest_count && contest->challenger > rank) {
		if (__sync_val_compare_and_swap(&contest->ranks[at], rank, contest->challenger) !=
		    rank)
			return 0;
		contest->loser = rank;
	}
	contest->is_decided = true;
	return 1;
}

static __always_inline struct totals_key ranking_key(const struct frame *frame)
{
	return (struct totals_key){ frame->function, 0, frame->sequence >> EPOCH_SHIFT };
}

/* Lets the top frame compete with that rank. Returns the lowest rank before it did. */
VERIFIED_ONCE __u64 slowest_compete(struct thread *thread, __u64 rank)
{
	struct frame *top = slowest_count && thread ? frame_top(thread) : NULL;

	if (!top)
		return 0;
	struct slow_key key = { .totals = ranking_key(top) };
	struct contest contest = {
		.ranks = lookup_or_create(&rankings, &key.totals),
		.challenger = rank,
		.loser = rank,
	};
	if (contest.ranks)
		bpf_loop(CONTEST_ATTEMPTS * slowest_count, contest_turn, &contest, 0);
	if (!contest.is_decided)
		control.slow_call_was_missed = true;
	key.rank = contest.loser;
	if (key.rank)
		bpf_map_delete_elem(&slow_calls, &key);
	return contest.is_decided ? contest.lowest : 0;
}

struct mapping_search {
	struct thread *thread;
};

static long note_mapping(struct task_struct *task, struct vm_area_struct *mapping,
			 struct mapping_search *search)
{
	struct file_place *place = &search->thread->slow_call.caller;
	struct inode *inode = BPF_CORE_READ(mapping, vm_file, f_inode);

	place->file_offset += mapping_file_bias(mapping);
	place->file_size = BPF_CORE_READ(inode, i_size);
	place->inode_low = BPF_CORE_READ(inode, i_ino);
	return 0;
}

static __always_inline __u64 caller_address(const struct thread *thread)
{
	__u64 address = return_address_of(thread);

	if (address == trampoline_address())
		address = BPF_CORE_READ(bpf_get_current_task_btf(), utask, return_instances,
					orig_ret_vaddr);
	return address - 1;
}

/*
 * By file, since the process may be gone when user space looks. That fails while another thread is
 * changing the mappings.
 */
VERIFIED_ONCE int slowest_find_caller(struct thread *thread)
{
	struct mapping_search search = { thread };

	if (!slowest_count || !thread)
		return 0;
	__u64 address = caller_address(thread);
	thread->slow_call.caller =
		(struct file_place){ .address = address, .file_offset = address };
	bpf_find_vma(bpf_get_current_task_btf(), address, note_mapping, &search, 0);
	return 0;
}

/* Stores the top frame's record. Returns its rank, or 0 if there is no room. */
VERIFIED_ONCE __u64 slowest_store(__u64 least_rank)
{
	/* Not an argument: see store(). */
	struct thread *thread = slowest_count ? thread_of(bpf_get_current_task_btf()) : NULL;
	struct frame *top = thread ? frame_top(thread) : NULL;

	if (!top)
		return 0;
	struct slow_call *call = &thread->slow_call;
	struct frame *outer = top->caller_position == top->position && !top->is_region
				      ? frame_at(thread, thread->stack.depth - 2)
				      : NULL;
	call->tail_caller = outer ? outer->function + 1 : 0;

	struct slow_key key = { .totals = ranking_key(top) };
#pragma nounroll
	for (int attempt = 0; attempt < INSERT_ATTEMPTS; attempt++) {
		key.rank = least_rank | new_id() % (1 << RANK_SHIFT);
		if (bpf_map_update_elem(&slow_calls, &key, &zeroes, BPF_NOEXIST))
			continue;
		struct kept_call *kept = bpf_map_lookup_elem(&slow_calls, &key);
		if (!kept)
			break;
		record_values(&kept->values, top);
		bpf_probe_read_kernel(&kept->call.ended_ns,
				      sizeof(*call) - offsetof(struct slow_call, ended_ns),
				      &call->ended_ns);
		/* User space passes over a record without this. */
		__sync_lock_test_and_set(&kept->call.started_ns, call->started_ns);
		return key.rank;
	}
	control.slow_call_was_missed = true;
	return 0;
}

/* Returns the least wall time that another call would need to be among the slowest. */
static __always_inline __u64 slowest_offer(struct thread *thread)
{
	__u64 wall_ns = at_most(thread->figures[SLOT_WALL], MAX_RANKED_NS);
	__u64 needed_ns = slowest_compete(thread, 0) >> RANK_SHIFT;

	if (wall_ns < needed_ns)
		return needed_ns;
	slowest_find_caller(thread);
	__u64 rank = slowest_store((wall_ns + 1) << RANK_SHIFT);
	if (rank)
		slowest_compete(thread, rank);
	return needed_ns;
}

/* What is done with a call's record. */
enum keeping {
	KEEP_IF_SLOWEST = 1,
	KEEP_SENT = 2,
	KEEP_AS_INCOMPLETE = 4,
};

static __always_inline __u32 keeping_for(__u64 wall_ns, const struct totals *sums)
{
	bool may_rank = slowest_count && wall_ns >= sums->slow_from_ns && wall_ns >= slower_than_ns;

	return (may_rank ? KEEP_IF_SLOWEST : 0) | (record_is_admitted(wall_ns) ? KEEP_SENT : 0);
}

/* The top frame returned with `thread->figures`. Returns as slowest_offer(), or else 0. */
VERIFIED_ONCE __u64 call_keep(struct thread *thread, __u32 keeping)
{
	if ((!slowest_count && !ring_bytes) || !thread)
		return 0;
	struct stopwatch watch = stopwatch_start();

	record_describe(thread, keeping & KEEP_AS_INCOMPLETE, false);
	__u64 needed_ns = keeping & KEEP_IF_SLOWEST ? slowest_offer(thread) : 0;
	const struct frame *top = has_why ? frame_top(thread) : NULL;

	if (top)
		why_keep(thread, top_depth(thread), top->function,
			 keeping & KEEP_IF_SLOWEST && thread->figures[SLOT_WALL] >= needed_ns);
	if (keeping & KEEP_SENT)
		record_send(thread);
	stopwatch_charge(thread, watch);
	return needed_ns;
}
