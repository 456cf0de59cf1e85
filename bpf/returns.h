/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Calls that go on in code without probes, and end at their return site. If that has no probe yet,
 * user space is asked for one, and this call's end stays unseen.
 */
#pragma once

#include "stacks.h"

/* A probe may waste 2% of a CPU, and some 2 ms at once. A hit that is of use pays for several. */
#define WASTE_FACTOR 50
#define WASTE_BURST_NS 100000000
#define WASTE_PER_USE 8

static __always_inline void request(__u32 function)
{
	bpf_ringbuf_output(&requests, &function, sizeof(function), 0);
}

/* Threads race here, which only makes the account a little lenient. */
VERIFIED_ONCE int site_account(struct site *site, bool was_of_use)
{
	if (!site || site->is_busy)
		return 0;
	__u64 cost_ns = control.trap_ns + (site->kind == PROBE_STEPPED ? control.step_ns : 0);
	__u64 until_ns = site->wasted_until_ns;

	if (was_of_use) {
		if (until_ns)
			site->wasted_until_ns =
				not_negative(until_ns - WASTE_PER_USE * WASTE_FACTOR * cost_ns);
		return 0;
	}
	__u64 now_ns = bpf_ktime_get_ns();

	site->wasted_until_ns = (until_ns > now_ns ? until_ns : now_ns) + WASTE_FACTOR * cost_ns;
	if (until_ns > now_ns + WASTE_BURST_NS) {
		site->is_busy = true;
		request(REQUEST_PLAN);
	}
	return 0;
}

struct place_search {
	struct return_key *key;
};

static long note_return_place(struct task_struct *task, struct vm_area_struct *mapping,
			      struct place_search *search)
{
	search->key->file_offset += mapping_file_bias(mapping);
	search->key->inode_low = BPF_CORE_READ(mapping, vm_file, f_inode, i_ino);
	return 0;
}

/* The look-up fails while the mappings change, so places are kept until a library comes or goes. */
static __always_inline bool find_return_place(struct thread *thread, __u64 address,
					      struct return_key *key)
{
	struct pair place = { thread->exec_id ^ tracker.holds << 32, address };
	const struct return_key *known = bpf_map_lookup_elem(&return_places, &place);
	struct place_search search = { key };

	*key = known ? *known : (struct return_key){ .file_offset = address };
	if (!known &&
	    !bpf_find_vma(bpf_get_current_task_btf(), address, note_return_place, &search, 0))
		bpf_map_update_elem(&return_places, &place, key, BPF_ANY);
	return key->inode_low;
}

/* Of the top frame, when the hit is at its entry or at a tail call. */
VERIFIED_ONCE int return_site_is_probed(struct thread *thread)
{
	struct frame *top = thread ? frame_top(thread) : NULL;
	struct return_key key;

	if (!top || !find_return_place(thread, return_address_of(thread), &key))
		return false;
	key.function = top->called;
	const __u64 *state = bpf_map_lookup_elem(&return_sites, &key);
	const __u64 asked = RETURN_ASKED;

	if (state && *state == RETURN_PROBED)
		return true;
	if (!state && !insert(&return_sites, &key, &asked, BPF_NOEXIST))
		control.asks_for_returns = true;
	if (control.asks_for_returns && bpf_ktime_get_ns() >= control.asks_from_ns) {
		control.asks_for_returns = false;
		request(REQUEST_PLAN);
	}
	return false;
}

static __always_inline void charge_slid(struct thread *thread, __s64 instructions)
{
	for_each_slot(slot)
		thread->stack.overhead[slot] += instructions * control.costs.instruction[slot];
}

/*
 * Branches lead to a return site too, as from an exception's handler. Only after a return is its
 * address still where the call has put it, which is `left_behind`.
 */
VERIFIED_ONCE int return_site_reached(struct thread *thread, struct site *site, __u64 position,
				      __u32 left_behind)
{
	if (!thread || !site || thread->stack.top_position - 1 >= position)
		return 0;
	struct frame *top = frame_top(thread);
	__u32 address = (__u32)thread->exit_address;

	/* A callee that pops its arguments leaves the stack pointer higher. */
	if (top && top->position < position && top->awaits_return &&
	    top->return_address == address &&
	    (top->awaits_return == AWAITS_HIGHER || sees_unwinding(thread))) {
		position = top->position;
		left_behind = address;
	}
	top = frames_unwind(thread, position) ? frame_top(thread) : NULL;
	if (!top || !top->awaits_return || top->return_address != address || left_behind != address)
		return frames_abandon(thread, position + 1, FATE_UNWOUND);
	charge_slid(thread, site->slid);
	frames_return(thread, position, site->kind);
	charge_slid(thread, -(__s64)site->slid);
	return 0;
}
