/* Where a call with values is counted: under its key, with its function's others, or nowhere. */
#pragma once

#include "records.h"
#include "values.h"

#define KEY_PROBES 64

HOT __u64 key_tag(__u32 function, enum value_state state, __u64 number)
{
	__u64 seed = ((__u64)state << 32 | function) * 0xa24baed4963ee407;

	return value_hash_word(seed, number, sizeof(number)) ?: 1;
}

/* Of its node. */
HOT __u64 key_name(__u64 tag, __u32 began_in)
{
	return tag + began_in * GOLDEN_RATIO;
}

HOT void key_place_take(struct hook_keys *keys, __u32 function, __u64 *place, __u64 tag)
{
	__u32 *count = &keys->counts[function % KEY_COUNTS];

	if (READ_ONCE(*count) >= MAX_KEYS_PER_FUNCTION || READ_ONCE(keys->count) >= MAX_KEYS)
		return;
	__u32 of_function = __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
	__u32 of_all = __atomic_fetch_add(&keys->count, 1, __ATOMIC_RELAXED);

	if (of_function < MAX_KEYS_PER_FUNCTION && of_all < MAX_KEYS && SWAP_IF(place, 0, tag))
		return;
	__atomic_fetch_sub(count, 1, __ATOMIC_RELAXED);
	__atomic_fetch_sub(&keys->count, 1, __ATOMIC_RELAXED);
}

/* 1 + its place, which is the same for all threads and processes; 0 if there are too many keys. */
HOT __u16 key_place(const struct thread *thread, __u32 function, __u64 tag)
{
	struct hook_keys *keys = &shared.keys[(thread->sequence >> EPOCH_SHIFT) % 2];

	for (__u32 probe = 0; probe < KEY_PROBES; probe++) {
		__u32 at = (tag + probe) % KEY_PLACES;

		if (!READ_ONCE(keys->tags[at]))
			key_place_take(keys, function, &keys->tags[at], tag);
		__u64 there = READ_ONCE(keys->tags[at]);

		if (!there || there == tag)
			return there ? at + 1 : 0;
	}
	return 0;
}

/* Each thread has its own records for a key, and they must leave room for all else. */
HOT bool has_room_for_key(const struct thread *thread)
{
	return (__u64)(thread->block - shared.blocks[0]) < sizeof(shared.blocks) / 4 * 3 &&
	       (READ_ONCE(heap.used) < HOOK_PRIVATE_BYTES / 4 * 3 ||
		(thread->last_used && thread->last_used->next_made));
}

/* The value comes first, so that pmbpf never sees calls under a key that it cannot name. */
HOT bool key_describe(struct thread *thread, __u64 name, struct record_header header,
		      const struct held_value *key)
{
	header.type = RECORD_KEY;
	const struct node *node =
		node_find(thread, ~name) ?: node_make(thread, ~name, header, NULL);
	struct key_record *record = node ? node->record : NULL;

	if (!record)
		return false;
	value_store(&record->value, key);
	__atomic_store_n(&record->version, 2, __ATOMIC_RELEASE);
	return true;
}

/*
 * The node of a key's totals; NULL if it has no place, or there is no room. Without `key`, a call
 * has been counted under it already, though perhaps by another thread.
 */
RARE struct node *key_node(struct thread *thread, __u32 function, __u32 began_in, __u64 tag,
			   const struct held_value *key)
{
	__u64 name = key_name(tag, began_in);
	struct node *node = node_find(thread, name);

	if (!node) {
		struct record_header header = { RECORD_TOTALS, function, began_in,
						.key = key_place(thread, function, tag) };

		if (!header.key)
			return NULL;
		if (!key || (has_room_for_key(thread) && key_describe(thread, name, header, key)))
			node = node_make(thread, name, header, NULL);
	}
	if (!node) {
		raise_flag(&shared.control.keys_were_full);
		return NULL;
	}
	totals_touch(thread, node->totals, function);
	node->sequence = thread->sequence;
	return node;
}

/*
 * For a call whose conditions at the entry hold, and that has `node` without its values. `hit` is
 * its return, if that is seen and decides. Returns where it is to be counted; NULL if it is left
 * out.
 */
RARE struct node *values_decide(struct thread *thread, struct hit *hit, struct held_values *values,
				struct node *node, __u32 began_in)
{
	const struct value_rules *rules = values->rules;

	if (rules->decides_at_return &&
	    !conditions_hold(thread, hit, rules, values->load_bias, true)) {
		node->totals->filtered++;
		return NULL;
	}
	if (!rules->key.type)
		return node;
	if (rules->key.at_return)
		value_read(hit, &rules->key, values->load_bias, values->all);
	__u64 tag = key_tag(values->function, values->all->state, values->all->number);
	struct node *keyed = key_node(thread, values->function, began_in, tag, values->all);

	values->key_tag = keyed ? tag : 0;
	return keyed ?: node;
}
