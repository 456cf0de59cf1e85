/* Finding a thread's state, and keeping it up with its clock and with what pmbpf has changed. */
#pragma once

#include "stacks.h"

#define THREAD_PROBES 64
#define THREADS_CHECKED 64
#define MAX_NESTING 8
#define READ_ATTEMPTS 16
/* A signal handler begins at least this far below the stack pointer that it has interrupted. */
#define MIN_SIGNAL_FRAME_BYTES 1024
#define MAX_TID (1 << THREAD_ID_BITS)

HOT struct thread **thread_place(__u64 key, __u32 probe)
{
	return &process.threads[(hash_bits(key, THREAD_BITS) + probe) % (1 << THREAD_BITS)];
}

HOT struct thread *thread_find(__u64 key)
{
	struct thread *thread = __atomic_load_n(thread_place(key, 0), __ATOMIC_RELAXED);

	for (__u32 probe = 1; thread && unlikely(thread->key != key); probe++)
		thread = probe < THREAD_PROBES ? READ_ONCE(*thread_place(key, probe)) : NULL;
	return thread;
}

/* A place whose thread has moved to another is free too. */
HOT bool thread_enlist(struct thread *thread, __u64 key)
{
	for (__u32 probe = 0; probe < THREAD_PROBES; probe++) {
		struct thread **place = thread_place(key, probe), *there = READ_ONCE(*place);

		thread->place = place;
		if ((!there || there == thread || there->place != place) &&
		    SWAP_IF(place, there, thread)) {
			__atomic_store_n(&thread->key, key, __ATOMIC_RELEASE);
			return true;
		}
	}
	return false;
}

/* A thread without a pointer goes by its stack, with an odd key. */
HOT __u64 thread_key(const struct hook_site *site, const struct registers *registers)
{
	const int stack_bits = 16;
	__u64 key = thread_pointer(), sp = registers->values[REGISTER_SP];

	if (likely(key))
		return key;
	const struct go_g *g = !GO_HAS_THREAD_POINTER && site->hook_roles & HOOK_IN_GO
				       ? goroutine_in(registers, site->address)
				       : NULL;

	if (g && g->m)
		return g->m;
	return is_on_first_stack(sp) ? FIRST_THREAD_KEY : sp >> stack_bits << stack_bits | 3;
}

RARE struct thread *thread_make(void)
{
	struct thread *thread = allocate(sizeof(*thread) + FIRST_TABLE_SIZE * sizeof(void *));
	struct stack *stack = thread ? stack_take(thread) : NULL;

	if (!stack)
		return NULL;
	thread->stack = stack;
	thread->top = &stack->root;
	thread->table = (struct node **)(thread + 1);
	thread->table_mask = FIRST_TABLE_SIZE - 1;
	thread->tid_address = &thread->tid;
	thread->clock = &heap.still_clock;
	thread->quick_sequence = NO_SEQUENCE;
	return thread;
}

HOT bool tenancy_begin(struct thread *thread, __u32 tenancy)
{
	return tenancy % 2 == 0 && SWAP_IF(&thread->tenancy, tenancy, tenancy + 1);
}

/* The state of a thread that pmbpf has found to have ended, or else a new one. */
HOT struct thread *thread_take(void)
{
	struct thread *thread = READ_ONCE(process.next_to_check);

	for (int turn = 0; turn < THREADS_CHECKED; turn++, thread = thread->next_made) {
		if (!thread && !(thread = __atomic_load_n(&process.last_made, __ATOMIC_ACQUIRE)))
			break;
		__u32 tenancy = __atomic_load_n(&thread->tenancy, __ATOMIC_ACQUIRE);

		process.next_to_check = thread->next_made;
		if (thread->shard && !shard_is_kept(thread) && tenancy_begin(thread, tenancy)) {
			thread->key = 0;
			return thread;
		}
	}
	if (!(thread = thread_make()))
		return NULL;
	thread->tenancy = 1;
	do
		thread->next_made = READ_ONCE(process.last_made);
	while (!SWAP_IF(&process.last_made, thread->next_made, thread));
	return thread;
}

HOT void clock_use(struct thread *thread, struct hook_clock *clock)
{
	thread->clock = clock;
	thread->clock_sequence = READ_ONCE(clock->sequence);
	for_each_wait_slot(slot) thread->counts[slot] = READ_ONCE(clock->counts[slot]);
}

RARE void clock_take(struct thread *thread)
{
	bool knows_pid = process.origin.is_prepared;
	__u32 id = knows_pid ? given.settings.pid : thread->tid;
	__u64 tag = clock_tag(id, knows_pid && thread->is_first ? FIRST_THREAD_KEY : thread->key);
	__u32 first = clock_set(tag), at = 0;

	/* The thread that had this key before may have left its clock. */
	for (; at < CLOCKS_PER_SET; at++) {
		__u32 *tid = &clocks.clocks[first + at].tid, was = READ_ONCE(*tid);

		if (READ_ONCE(clocks.tags[first + at]) == tag && was != CLOCK_IS_FREE &&
		    SWAP_IF(tid, was, 0))
			break;
	}
	for (__u32 i = 0; at == CLOCKS_PER_SET && id && i < CLOCKS_PER_SET; i++) {
		if (!READ_ONCE(clocks.tags[first + i]) && SWAP_IF(&clocks.tags[first + i], 0, tag))
			at = i;
	}
	if (at == CLOCKS_PER_SET) {
		raise_flag(&shared.control.lacked_clock);
		return;
	}
	struct hook_clock *clock = &clocks.clocks[first + at];

	clock->has_ended = clock->is_off = clock->name[0] = 0;
	barrier();
	clock->tid = 0;
	clock_use(thread, clock);
}

HOT __u32 own_tid(const struct thread *thread)
{
	__u32 tid = READ_ONCE(*thread->tid_address);

	return tid < MAX_TID ? tid : 0;
}

HOT void thread_find_tid(struct thread *thread)
{
	if (given.settings.tid_offset && thread->key == thread_pointer())
		thread->tid_address = (const __u32 *)(thread->key + given.settings.tid_offset);
}

/* The state passes to another thread. Without --per-thread, that goes on in the same shard. */
RARE void thread_begin(struct thread *thread, __u32 tid)
{
	batch_close(thread);
	if (!given.settings.per_thread && shard_set_tid(thread, tid))
		frames_abandon(thread, EVERY_POSITION, FATE_UNWOUND);
	else
		shard_retire(thread);
	thread->top = &thread->stack->root;
	thread->tid = tid;
	thread->clock = &heap.still_clock;
	thread->clock_sequence = 0;
	thread->quick_sequence = NO_SEQUENCE;
	thread->busy = thread->goroutine = thread->loop_position = thread->saved_sp = 0;
	thread->signal_stack_bytes = thread->jump_target = thread->home_sp = 0;
	thread->counter_pages = NULL;
	thread->has_asked_for_counters = thread->has_counts = false;
	thread->may_stray = thread->unwinds_unseen = thread->is_lent = false;
}

RARE void thread_move_in(struct thread *thread, __u64 sp)
{
	struct thread *level = thread;
	bool is_first = is_on_first_stack(sp);

	thread->tid_address = &thread->tid;
	thread_find_tid(thread);
	__u32 tid = thread->tid_address == &thread->tid ? 0 : own_tid(thread);

	for (int i = 0; level && i <= MAX_NESTING; i++, level = level->nested) {
		thread_begin(level, tid);
		level->is_first = is_first;
	}
	if (given.settings.has_clocks)
		clock_take(thread);
	if (thread->shard)
		thread_describe(thread, thread->shard);
	__atomic_store_n(&thread->tenancy, thread->tenancy + 1, __ATOMIC_RELEASE);
}

RARE struct thread *thread_create(__u64 key, __u64 sp)
{
	/* The first thread gets its pointer while calls are in progress. */
	struct thread *thread = is_on_first_stack(sp) ? thread_find(FIRST_THREAD_KEY) : NULL;

	if (!process.origin.serial)
		SWAP_IF(&process.origin.serial, 0, new_serial());
	if (thread)
		return thread_enlist(thread, key) ? thread : NULL;
	thread = thread_take();
	if (!thread || !thread_enlist(thread, key))
		return NULL;
	thread_move_in(thread, sp);
	return thread;
}

/* NULL if the state has just passed to a thread with another key. */
RARE struct thread *thread_check_identity(struct thread *thread, __u64 key, __u64 sp)
{
	__u32 tenancy = __atomic_load_n(&thread->tenancy, __ATOMIC_ACQUIRE);

	if (thread->key != key)
		return NULL;
	thread_find_tid(thread);
	__u32 tid = own_tid(thread);

	if (thread->clock->has_ended || (thread->tid && tid && tid != thread->tid)) {
		if (!tenancy_begin(thread, tenancy))
			return thread->key == key ? thread : NULL;
		thread_move_in(thread, sp);
	} else if (tid && !thread->tid) {
		thread->tid = tid;
		if (shard_set_tid(thread, tid))
			thread->shard->own_tid = tid;
	}
	return thread;
}

/* NULL if it has no state, and is to get none, or if there is no room. */
HOT struct thread *thread_of(__u64 key, __u64 sp, bool may_create)
{
	struct thread *thread = thread_find(key);

	if (thread &&
	    unlikely(READ_ONCE(*thread->tid_address) != thread->tid || thread->clock->has_ended ||
		     (!thread->tid && given.settings.tid_offset)))
		thread = thread_check_identity(thread, key, sp);
	if (likely(thread) || (!may_create && !is_on_first_stack(sp)))
		return thread;
	thread = thread_create(key, sp);
	if (!thread && may_create)
		count_dropped();
	return thread;
}

/* The calls that were counted apart from the thread's own have ended, or never will. */
RARE void thread_end_nested(struct thread *thread)
{
	for (int i = 0; i < MAX_NESTING && (thread = thread->nested); i++) {
		thread->busy = 0;
		if (shard_is_kept(thread))
			frames_abandon(thread, EVERY_POSITION, FATE_UNWOUND);
	}
}

/*
 * For a hit that finds its thread busy. Either this is a signal handler, whose calls are then
 * counted apart, or one has left the hook by a longjmp. NULL if there is no room.
 */
RARE struct thread *thread_when_busy(struct thread *thread, __u64 sp)
{
	const struct thread *first = thread;

	for (int i = 0; thread->busy || thread->is_lent; i++) {
		if (!thread->is_lent && sp + MIN_SIGNAL_FRAME_BYTES > thread->busy &&
		    !(sp > thread->busy && find_signal_stack(thread, sp, thread->busy))) {
			thread_end_nested(thread);
			break;
		}
		if (i == MAX_NESTING || (!thread->nested && !(thread->nested = thread_make()))) {
			count_dropped();
			return NULL;
		}
		thread = thread->nested;
		thread->tid = first->tid;
		thread->is_first = first->is_first;
		thread->is_nested = true;
		if (thread->clock != first->clock)
			clock_use(thread, first->clock);
	}
	return thread;
}

/* The scheduler program did not see the thread come on, so its wait may have ended earlier. */
HOT void clock_repair(struct thread *thread, struct hook_clock *clock)
{
	__u64 since_ns = clock->off_since_ns - (__u64)shared.control.monotonic_offset_ns;

	if (!__atomic_exchange_n(&clock->is_off, false, __ATOMIC_RELAXED))
		return;
	__atomic_fetch_add(&clock->counts[SLOT_OFF_CPU], not_negative(now_ns() - since_ns),
			   __ATOMIC_RELAXED);
	thread->top->flags |= FRAME_INCOMPLETE;
	raise_flag(&shared.control.missed_switch_in);
}

/* Gives the top frame the waits since the last hit, and reads the time after the last of them. */
RARE void clock_catch_up(struct thread *thread)
{
	struct hook_clock *clock = thread->clock;
	struct waits *waits = frame_waits(thread->top);

	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		thread->clock_sequence = READ_ONCE(clock->sequence);
		if (READ_ONCE(clock->is_off))
			clock_repair(thread, clock);
		for_each_wait_slot(slot)
		{
			__u64 count = READ_ONCE(clock->counts[slot]);

			if (waits)
				waits->own[slot] += not_negative(count - thread->counts[slot]);
			thread->counts[slot] = count;
		}
		thread->now_ns = now_ns();
		if (READ_ONCE(clock->sequence) == thread->clock_sequence)
			break;
	}
}

HOT bool clock_has_moved(const struct thread *thread)
{
	return unlikely(READ_ONCE(thread->clock->sequence) != thread->clock_sequence);
}

/* pmbpf has changed something, or the thread has no shard. */
RARE void thread_catch_up(struct thread *thread, __u64 sequence)
{
	__u64 before = thread->sequence;
	__u32 serial = thread->serial;

	if (!shard_is_kept(thread) || (before ^ sequence) >> EPOCH_SHIFT)
		shard_renew(thread, (__u32)(sequence >> EPOCH_SHIFT));
	if (given.settings.has_clocks && !has_clock(thread) && !thread->is_nested) {
		clock_take(thread);
		if (thread->shard)
			thread_describe(thread, thread->shard);
	}
	thread->sequence = sequence;
	frames_review(thread, before, serial);
}
