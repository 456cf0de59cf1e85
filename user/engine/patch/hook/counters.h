/*
 * Hardware counters. With them, every hit goes to the handler for any site, which reads them first
 * and last. What lies between two hits is then the program's, but for a cost that never varies.
 */
#pragma once

#include "hook_counters.h"
#include "requests.h"

#define for_each_counter(i)                                                                        \
	for (__u32 i = 0; i < given.settings.counter_count && i < HOOK_COUNTERS; i++)

HOT bool counters_read(const struct thread *thread, __u64 *counts)
{
	const __u8 *page = thread->counter_pages;
	bool are_read = page != NULL;

	for_each_counter(i) {
		are_read = are_read && counter_read((const void *)page, &counts[i]);
		page += given.settings.page_bytes;
	}
	return are_read;
}

/* A child of vfork runs on its parent's state, and may not read its parent's counters. */
RARE struct thread *counters_begin(const struct hook_site *site, const struct registers *registers)
{
	struct thread *thread = thread_find(thread_key(site, registers));

	if (!thread || thread->busy || thread->is_lent || site->hook_roles & HOOK_VFORK ||
	    READ_ONCE(*thread->tid_address) != thread->tid)
		return NULL;
	return counters_read(thread, thread->counters_now) ? thread : NULL;
}

HOT enum hook_handler handler_of(const struct hook_site *site)
{
	enum hook_handler handler = 0;

	while (handler < HANDLERS - 1 && site->handler != (__u64)&base + base.handlers[handler])
		handler++;
	return handler;
}

/* Gives the top frame what the counters have counted since the last hit. */
RARE void counters_credit(struct thread *thread, const struct hook_site *site, bool are_read)
{
	const __u32 *costs = given.settings.costs.counts[handler_of(site)];
	struct waits *waits = frame_waits(thread->top);

	if (!are_read || !thread->has_counts) {
		thread->top->flags |= FRAME_INCOMPLETE;
		if (waits)
			raise_flag(&shared.control.missed_counts);
		return;
	}
	for_each_counter(i) {
		if (waits) {
			waits->own[HOOK_SLOT_COUNTERS + i] +=
				thread->counters_now[i] - thread->counters_before[i] - costs[i];
			waits->subtracted[i] += costs[i];
		}
	}
}

/* For instructions of a call's own that lie outside its hooks. */
HOT void counters_add_instructions(struct call *frame, __s64 instructions)
{
	struct waits *waits = given.settings.counter_count ? frame_waits(frame) : NULL;

	for_each_counter(i) {
		if (waits && given.settings.counts_instructions >> i & 1)
			waits->own[HOOK_SLOT_COUNTERS + i] += (__u64)instructions;
	}
}

/* pmbpf writes the thread's token at the place of the pages that it has mapped for it. */
RARE void counters_ask(struct thread *thread)
{
	const struct hook_settings *settings = &given.settings;
	__u64 token = __atomic_add_fetch(&heap.last_token, 1, __ATOMIC_RELAXED);

	thread->has_asked_for_counters = true;
	for (int attempt = 0; attempt < 2; attempt++) {
		for (__u64 place = 0; place < HOOK_COUNTED_THREADS; place++) {
			if (READ_ONCE(given.tokens[place]) == token) {
				thread->counter_pages =
					counter_pages +
					place * settings->counter_count * settings->page_bytes;
				return;
			}
		}
		if (!attempt)
			hold(thread, HOOK_ASKS_FOR_COUNTERS, token);
	}
}

RARE void counters_end(struct thread *thread)
{
	thread->has_counts = !thread->is_lent && counters_read(thread, thread->counters_before);
}
