/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A probe cannot read a page that is not mapped yet, as that of a literal often is not. One that
 * may sleep can, but cannot read perf counters. So where values are in memory, a second program
 * runs first, tries them, and has the kernel map what is missing.
 */
#pragma once

#include "spans.h"

/* Each load and the text may lie on two pages. */
#define MAX_FAULTS (2 * MAX_LOADS + 2)
/* Calls that a chain of tail calls ends together. */
#define MAX_PREFAULTED_CALLS 4

/*
 * The first helper fails where the second would wait for a userfaultfd. The second also restores
 * a page that the kernel has hidden to see who uses it.
 */
static __always_inline bool fault_in(const struct hit *hit)
{
	const void *address = (const void *)hit->unreadable_first;
	char byte;

	if (!bpf_probe_read_user(&byte, sizeof(byte), address))
		address = (const void *)hit->unreadable_last;
	return !bpf_copy_from_user_task(&byte, sizeof(byte), address, bpf_get_current_task_btf(),
					0) &&
	       !bpf_copy_from_user(&byte, sizeof(byte), address);
}

VERIFIED_ONCE int value_prefault(struct thread *thread, const struct value_reader *reader,
				 __u32 at_return)
{
	if (!thread || !reader || !is_read_now(reader, at_return))
		return 0;
#pragma nounroll
	for (int fault = 0; fault < MAX_FAULTS; fault++) {
		value_read(&thread->hit, reader, &thread->value);
		if (thread->value.state != VALUE_IS_UNREADABLE || !fault_in(&thread->hit))
			break;
	}
	return 0;
}

VERIFIED_ONCE int rules_prefault(struct thread *thread, __u32 index, __u32 at_return)
{
	const struct probe_rules *known = rules_at(index);

	if (!thread || !known || !known->reads_memory[at_return & 1])
		return 0;
	const struct value_rules *rules = &known->rules;

	/* A condition may be there to keep the other values from following what is no pointer. */
	for (__u32 i = 0; i < MAX_CONDITIONS && i < rules->condition_count; i++) {
		value_prefault(thread, &rules->conditions[i].reader, at_return);
		if (is_read_now(&rules->conditions[i].reader, at_return) &&
		    !value_meets(&rules->conditions[i], &thread->value))
			return 0;
	}
	value_prefault(thread, &rules->key, at_return);
	for (__u32 i = 0; i < MAX_SHOWN && i < rules->shown_count; i++)
		value_prefault(thread, &rules->shown[i], at_return);
	return 0;
}

VERIFIED_ONCE int points_prefault(struct thread *thread, __u32 list, __u32 role)
{
	for (__u32 i = 0; has_spans && i < MAX_SITE_POINTS; i++) {
		const struct point *point = point_at(list, i);

		if (!point)
			break;
		if (point->role == role)
			rules_prefault(thread, point->rules, point->is_end);
		if (point->is_last)
			break;
	}
	return 0;
}

VERIFIED_ONCE int returns_prefault(struct thread *thread)
{
	for (__u32 i = 0; thread && i < MAX_PREFAULTED_CALLS && i < thread->stack.depth; i++) {
		struct frame *frame = frame_at(thread, thread->stack.depth - 1 - i);

		if (!frame)
			break;
		if (frame->verdict <= CALL_UNDECIDED)
			rules_prefault(thread, frame_values_of(frame)->rules, true);
		points_prefault(thread, frame->points, ROLE_SPAN_RETURN);
		if (frame->caller_position != frame->position)
			break;
	}
	return 0;
}

/* `thread->hit` is set. */
static __always_inline void site_prefault(struct thread *thread, const struct site *site)
{
	struct stopwatch watch = stopwatch_start();
	__u32 roles = site->roles;

	if (roles & (ROLE_ENTRY | ROLE_REGION_BEGIN))
		rules_prefault(thread, thread->hit.rules, false);
	if (roles & (ROLE_RETURN | ROLE_RETURN_SITE))
		returns_prefault(thread);
	if (roles & ROLE_SPAN_ENTRY)
		points_prefault(thread, thread->hit.points, ROLE_SPAN_ENTRY);
	thread->hit.sp -= site->frame_bytes;
	if (roles & ROLE_SPAN_USDT)
		points_prefault(thread, thread->hit.points, ROLE_SPAN_USDT);
	stopwatch_charge(thread, watch);
}
