/* Records of single calls, with `thread->figures`: among the slowest, and for the listener. */
#pragma once

#include "keys.h"

HOT __u32 value_count_of(const struct call *frame)
{
	return frame->flags & FRAME_HAS_VALUES ? 1 + frame->values->rules->shown_count : 0;
}

HOT void slow_record_fill(const struct thread *thread, const struct call *top,
			  struct slow_record *record, __u32 value_count)
{
	record->version |= 1;
	__atomic_thread_fence(__ATOMIC_RELEASE);
	record->started_ns = top->start_ns + (__u64)shared.control.monotonic_offset_ns;
	record->return_address = top->return_address + !!(top->flags & FRAME_REGION);
	record->tail_caller = top->flags & FRAME_JUMPED_TO ? top->caller->function + 1 : 0;
	record->tid = thread->clock->tid;
	record->is_incomplete = !!(top->flags & FRAME_INCOMPLETE);
	for (__u32 slot = 0; slot < HOOK_SLOTS; slot++)
		record->figures[slot] = thread->figures[slot];
	for (__u32 i = 0; i < value_count; i++)
		value_store((struct value *)(record + 1) + i, &top->values->all[i]);
	__atomic_store_n(&record->version, record->version + 1, __ATOMIC_RELEASE);
}

/* Keeps the call in place of the shortest of this thread's slowest. */
HOT void slowest_offer(struct thread *thread, const struct call *top, struct totals_record *totals)
{
	struct slow_record *shortest = NULL;
	__u64 least_ns = ~0ULL, second_ns = ~0ULL, wall_ns = thread->figures[SLOT_WALL];
	__u32 value_count = value_count_of(top);

	for (__u32 i = 0; i < given.settings.slowest_count && second_ns; i++) {
		struct slow_record *call =
			part_of(thread, totals, RECORD_SLOW_CALL, value_count, i);

		if (!call) {
			raise_flag(&shared.control.slow_call_was_missed);
			break;
		}
		__u64 needed_ns = call->version ? call->figures[SLOT_WALL] + 1 : 0;

		if (needed_ns < least_ns) {
			second_ns = least_ns;
			least_ns = needed_ns;
			shortest = call;
		} else if (needed_ns < second_ns) {
			second_ns = needed_ns;
		}
	}
	if (!shortest || wall_ns < least_ns)
		return;
	totals->slowest_from_ns = wall_ns < second_ns ? wall_ns + 1 : second_ns;
	slow_record_fill(thread, top, shortest, value_count);
}

RARE struct call_batch *batch_renew(struct thread *thread)
{
	struct hook_control *control = &shared.control;

	batch_close(thread);
	__u32 index = thread->shard ? pool_take(&control->batches, shared.batch_words, HOOK_BATCHES,
						thread->shard_index + 1)
				    : HOOK_BATCHES;

	if (index >= HOOK_BATCHES)
		return NULL;
	struct call_batch *batch = &shared.batches[index];

	batch->shard_word = thread->shard_word;
	thread_describe(thread, &batch->thread);
	__atomic_store_n(&batch->ticket,
			 __atomic_add_fetch(&control->last_batch, 1, __ATOMIC_SEQ_CST),
			 __ATOMIC_RELEASE);
	thread->batch_used = 0;
	barrier();
	return thread->batch = batch;
}

/* Calls on one stack nest, and the hook's own struct for a stack lasts while it has any. */
HOT __u64 stack_name(const struct thread *thread)
{
	return thread->goroutine ?: thread->home_sp ? (__u64)thread->stack : 0;
}

RARE void call_tell(struct thread *thread, const struct call *top, __u16 flags)
{
	struct call_batch *batch = thread->batch;
	__u64 stack = stack_name(thread);
	__u32 value_count = value_count_of(top);
	__u32 words = sizeof(struct told_call) / sizeof(__u64) + 1 + HOOK_SLOTS;

	for (__u32 i = 0; i < value_count; i++)
		words += value_words(top->values->all[i].length);
	if ((!batch || thread->batch_used + words > BATCH_WORDS) &&
	    !(batch = batch_renew(thread))) {
		__atomic_fetch_add(&shared.control.untold, 1, __ATOMIC_RELAXED);
		return;
	}
	struct told_call *told =
		(struct told_call *)&batch->words[thread->batch_used % BATCH_WORDS];
	__u64 *word = (__u64 *)(told + 1);

	flags |= (stack ? TOLD_WITH_STACK : 0) |
		 (top->flags & FRAME_WAITED ? TOLD_WITH_FIGURES : 0) |
		 (top->flags & FRAME_INCOMPLETE ? TOLD_INCOMPLETE : 0);
	*told = (struct told_call){ top->function, flags,          (__u16)value_count,
				    top->start_ns, thread->now_ns, thread->figures[SLOT_WALL] };
	if (stack)
		*word++ = stack;
	for (__u32 slot = 0; flags & TOLD_WITH_FIGURES && slot < HOOK_SLOTS; slot++)
		*word++ = READ_ONCE(thread->figures[slot]);
	for (__u32 i = 0; i < value_count; i++)
		word = value_store(word, &top->values->all[i]);
	thread->batch_used = (__u32)(word - batch->words);
	__atomic_store_n(&batch->used, thread->batch_used, __ATOMIC_RELEASE);
}

/*
 * For a call that has returned, and is at least as long as `slow_from_ns` of its totals. That may
 * be too low, and is set anew. The slowest calls go by their function, and not by their key.
 */
RARE void slow_call_note(struct thread *thread, struct hit *hit, const struct call *top,
			 struct totals_record *totals, __u32 began_in)
{
	const struct hook_settings *settings = &given.settings;
	struct totals_record *whole = totals->record.key && settings->slowest_count
					      ? totals_of(thread, top->function, began_in)
					      : totals;
	__u64 wall_ns = thread->figures[SLOT_WALL], least_ns = settings->slower_than_ns;
	bool is_offered = settings->slowest_count && whole && wall_ns >= whole->slowest_from_ns;

	if (wall_ns >= least_ns && (is_offered || settings->tells_calls)) {
		if (top->flags & FRAME_HAS_VALUES)
			values_read_shown_at_return(hit, top->values);
		if (is_offered)
			slowest_offer(thread, top, whole);
		if (settings->tells_calls)
			call_tell(thread, top, 0);
		thread->charged = totals;
	}
	if (settings->tells_calls || !whole)
		totals->slow_from_ns = least_ns;
	else if (settings->slowest_count)
		totals->slow_from_ns =
			least_ns > whole->slowest_from_ns ? least_ns : whole->slowest_from_ns;
	else
		totals->slow_from_ns = ~0ULL;
}
