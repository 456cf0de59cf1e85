/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* From a call's values to whether it is counted, and under which id. */
#pragma once

#include "paths.h"
#include "values.h"

struct {
	GROWING_MAP(struct value_key);
	__uint(value_size, sizeof(struct key_entry));
} keys SEC(".maps");

/* How many keys each function has, and under ALL_FUNCTIONS their sum. */
struct {
	GROWING_MAP(struct totals_key);
	__uint(value_size, sizeof(__u64));
} key_counts SEC(".maps");

#define ALL_FUNCTIONS 0xffffffffU
#define NO_FRAME 0xffffffffU

/* Returns the count that it has raised, or NULL if that is at its limit. */
static __always_inline __u64 *key_take_room(__u32 function, __u32 epoch, __u64 limit)
{
	__u64 *count = lookup_or_create(&key_counts, &(struct totals_key){ function, 0, epoch });

	if (!count || READ_ONCE(*count) >= limit)
		return NULL;
	if (__sync_fetch_and_add(count, 1) < limit)
		return count;
	add(count, -1);
	return NULL;
}

static __always_inline struct value_key value_key_of(const struct key_entry *entry, __u32 epoch)
{
	return (struct value_key){ { entry->function, entry->value.state, epoch },
				   entry->value.number };
}

/* Makes a key of the value in that frame. Returns false if there may be no more keys. */
VERIFIED_ONCE int key_add(__u32 depth, __u32 epoch)
{
	/* Not an argument: see store(). */
	struct thread *thread = value_room ? thread_of(bpf_get_current_task_btf()) : NULL;
	struct frame *frame = thread ? frame_at(thread, depth) : NULL;

	if (!frame)
		return false;
	struct key_entry *entry = &frame_values_of(frame)->key;
	__u64 *own = key_take_room(entry->function, epoch, MAX_KEYS_PER_FUNCTION);

	if (!own)
		return false;
	__u64 *all = key_take_room(ALL_FUNCTIONS, epoch, MAX_KEYS);

	if (!all) {
		add(own, -1);
		return false;
	}
	struct value_key key = value_key_of(entry, epoch);

	entry->id = FIRST_KEY_ID + new_id() % FIRST_KEY_ID;
	/* Another thread may have been quicker. */
	if (insert(&keys, &key, entry, BPF_NOEXIST)) {
		add(own, -1);
		add(all, -1);
	}
	return true;
}

/* Sets the id under which the call in that frame is counted, and returns it. */
VERIFIED_ONCE __u32 key_find(struct thread *thread, __u32 depth, __u64 sequence)
{
	struct frame *frame = value_room && thread ? frame_at(thread, depth) : NULL;

	if (!frame)
		return 0;
	struct key_entry *entry = &frame_values_of(frame)->key;
	struct value_key key = value_key_of(entry, sequence >> EPOCH_SHIFT);
	const struct key_entry *known = bpf_map_lookup_elem(&keys, &key);

	if (!known && key_add(depth, sequence >> EPOCH_SHIFT))
		known = bpf_map_lookup_elem(&keys, &key);
	entry->id = known ? known->id : entry->function;
	return entry->id;
}

/* As key_find(), for a number in the frame that is about to open. Most take no look-up. */
static __always_inline __u32 key_recall(struct thread *thread, struct key_entry *entry,
					__u64 sequence)
{
	struct recent_keys *recent = (void *)thread->frames + INLINE_FRAME_BYTES - sizeof(*recent);
	__u64 hash = (entry->value.number + entry->function) * 0x9e3779b97f4a7c15;
	struct recent_key *key = &recent->keys[hash >> (64 - RECENT_KEY_BITS)];

	if (recent->epoch != sequence >> EPOCH_SHIFT) {
		__builtin_memset(recent->keys, 0, sizeof(recent->keys));
		recent->epoch = sequence >> EPOCH_SHIFT;
	}
	if (key->id && key->number == entry->value.number && key->function == entry->function)
		entry->id = key->id;
	else if (key_find(thread, next_depth(thread), sequence) != entry->function)
		*key = (struct recent_key){ entry->value.number, entry->function, entry->id };
	return entry->id;
}

/*
 * Reads the values of the call that begins, into the place where its frame is to be. It sets
 * `thread->verdict`, and returns the id to count under, or NO_FRAME. One that `is_lost` has no
 * return to await.
 */
VERIFIED_ONCE __u32 values_begin(struct thread *thread, __u32 function, __u64 sequence,
				 bool is_lost)
{
	struct frame *frame = value_room && thread ? frame_create(thread) : NULL;

	if (!frame)
		return NO_FRAME;
	struct frame_values *values = frame_values_of(frame);
	const struct probe_rules *known =
		thread->verdict == CALL_COUNTED ? rules_at(thread->hit.rules) : NULL;

	values->key.id = values->key.function = function;
	values->rules = values->reads_at_return = 0;
	if (!known)
		return function;
	values->rules = thread->hit.rules;
	values->unmet = known->rules.condition_count;
	values->has_key = known->rules.key.type != VALUE_NONE;
	values->reads_at_return = known->reads_at_return;
	values->key.value.number = 0;
	values->key.value.state = VALUE_NOT_READ;
	for (__u32 i = 0; i < MAX_SHOWN && i + 1 < value_room; i++)
		values->shown[i].state = VALUE_NOT_READ;

	/* The most common case takes no further call: see VERIFIED_ONCE. */
	if (known->is_register_key) {
		number_read(&thread->hit, &known->rules.key, &values->key.value);
		return key_recall(thread, &values->key, sequence);
	}
	if (!values_read_timed(thread, known, false) || (is_lost && values->unmet))
		thread->verdict = CALL_FILTERED;
	else if (known->rules.decides_at_return && !is_lost)
		thread->verdict = CALL_UNDECIDED;
	else if (values->has_key)
		return key_find(thread, next_depth(thread), sequence);
	return function;
}

/* The top frame is undecided, and ends: this counts its entry. Returns whether it met all. */
VERIFIED_ONCE int values_decide(struct thread *thread)
{
	struct frame *top = value_room && thread ? frame_top(thread) : NULL;

	if (!top || is_before_reset(top->sequence))
		return false;
	const struct frame_values *values = frame_values_of(top);
	struct totals_key key = totals_key_of(top->function, top->tid, top->sequence);
	struct totals *sums = totals_at(&key, top->function);

	if (!sums)
		return false;
	add((__u64 *)&sums->undecided, -1);
	if (values->unmet) {
		add(&sums->filtered, 1);
		return false;
	}
	if (values->has_key) {
		key.function = key_find(thread, top_depth(thread), top->sequence);
		sums = totals_at(&key, top->function);
		if (!sums)
			return false;
	}
	if (per_thread)
		name_thread(sums);
	add(&sums->calls[records_paths ? top->nesting & NESTED : OUTERMOST], 1);
	if (records_paths && top->nesting)
		path_count(thread);
	return true;
}

/* Call it once, as the top frame ends. */
static __always_inline bool frame_is_counted(struct thread *thread, const struct frame *top)
{
	if (!has_verdicts() || top->verdict == CALL_COUNTED)
		return true;
	return top->verdict == CALL_UNDECIDED && values_decide(thread);
}

static __always_inline struct totals_key frame_key(struct frame *frame)
{
	return totals_key_of(value_room ? frame_values_of(frame)->key.id : frame->function,
			     frame->tid, frame->sequence);
}
