/* A thread's shard, its records there, and the table by which it finds them. */
#pragma once

#include "state.h"

#define FIRST_TABLE_SIZE 64
#define MAX_NODES_FOR_PATHS (1 << 16)
#define MAX_CHAIN 32
#define NO_SEQUENCE (~0ULL)

/* Returns the index of the place that it took, or `count`. */
RARE __u32 pool_take(struct hook_pool *pool, __u64 *words, __u32 count, __u64 word)
{
	__u32 hint = READ_ONCE(pool->first_free), at = hint;

	while (at < count && (READ_ONCE(words[at]) || !SWAP_IF(&words[at], 0, word)))
		at++;
	SWAP_IF(&pool->first_free, hint, at < count ? at + 1 : count);
	if (at >= count)
		return count;
	for (__u32 turn = 0; turn < count; turn++) {
		__u32 used = READ_ONCE(pool->used);

		if (used > at || SWAP_IF(&pool->used, used, at + 1))
			break;
	}
	return at;
}

HOT __u32 new_serial(void)
{
	return __atomic_add_fetch(&shared.control.last_serial, 1, __ATOMIC_RELAXED) | 1U << 31;
}

/* False if pmbpf has taken it over, in the belief that its thread has ended. */
HOT bool shard_is_kept(const struct thread *thread)
{
	return thread->shard &&
	       READ_ONCE(shared.shard_words[thread->shard_index]) == thread->shard_word;
}

HOT bool shard_set_tid(struct thread *thread, __u32 tid)
{
	__u64 word = (__u64)thread->serial << SHARD_SERIAL_SHIFT | tid;

	if (!thread->shard ||
	    !SWAP_IF(&shared.shard_words[thread->shard_index], thread->shard_word, word))
		return false;
	thread->shard_word = word;
	return true;
}

HOT bool has_clock(const struct thread *thread)
{
	return thread->clock != &heap.still_clock;
}

RARE void thread_describe(const struct thread *thread, struct hook_shard *shard)
{
	const struct hook_clock *clock = thread->clock;

	shard->pid = given.settings.pid;
	shard->fork = process.origin.is_prepared ? 0 : process.origin.serial;
	shard->is_first = thread->is_first;
	shard->own_tid = thread->tid;
	shard->tid = clock->tid;
	shard->clock = has_clock(thread) ? (__u32)(clock - clocks.clocks) + 1 : 0;
	for (size_t i = 0; i < sizeof(shard->name); i++)
		shard->name[i] = READ_ONCE(clock->name[i]);
}

/* pmbpf frees the batches of a shard that it has taken over. */
RARE void batch_close(struct thread *thread)
{
	struct call_batch *batch = thread->batch;

	thread->batch = NULL;
	barrier();
	if (!batch || !shard_is_kept(thread))
		return;
	thread_describe(thread, &batch->thread);
	__atomic_store_n(&batch->is_closed, true, __ATOMIC_RELEASE);
}

RARE void shard_retire(struct thread *thread)
{
	batch_close(thread);
	if (shard_is_kept(thread)) {
		thread_describe(thread, thread->shard);
		shard_set_tid(thread, SHARD_RETIRED);
	}
	thread->shard = NULL;
	thread->block = NULL;
	for (__u32 i = 0; i <= thread->table_mask; i++)
		thread->table[i] = NULL;
	thread->last_used = NULL;
	thread->node_count = 0;
}

RARE void shard_renew(struct thread *thread, __u32 epoch)
{
	shard_retire(thread);
	thread->serial = new_serial();
	thread->shard_word = (__u64)thread->serial << SHARD_SERIAL_SHIFT | thread->tid;
	__u32 index = pool_take(&shared.control.shards, shared.shard_words, HOOK_SHARDS,
				thread->shard_word);

	if (index >= HOOK_SHARDS)
		return;
	thread->shard_index = index;
	shared.shards[index].epoch = epoch;
	thread_describe(thread, &shared.shards[index]);
	thread->shard = &shared.shards[index];
}

HOT struct node **table_place(const struct thread *thread, __u64 key)
{
	__u32 mask = READ_ONCE(thread->table_mask);

	return &READ_ONCE(thread->table)[key >> 44 & mask];
}

HOT struct node *node_find(const struct thread *thread, __u64 key)
{
	struct node *node = *table_place(thread, key);

	for (int turn = 0; node && unlikely(node->key != key); turn++)
		node = turn < MAX_CHAIN ? node->next : NULL;
	return node;
}

HOT void node_link(struct thread *thread, struct node *node)
{
	struct node **place = table_place(thread, node->key), *first = *place;

	/* The oldest stays first, as it is the most likely to be used often. */
	if (first)
		place = &first->next;
	node->next = *place;
	barrier();
	*place = node;
}

RARE void table_grow(struct thread *thread)
{
	__u32 size = 4 * (thread->table_mask + 1);
	struct node **table = allocate(size * sizeof(void *)), *node = thread->first_made;

	if (!table)
		return;
	thread->table = table;
	__atomic_store_n(&thread->table_mask, size - 1, __ATOMIC_RELEASE);
	for (__u32 i = 0; node && i < thread->node_count; i++, node = node->next_made)
		node_link(thread, node);
}

HOT struct record_header *record_make(struct thread *thread, __u32 bytes)
{
	__u8 *block = thread->block;
	__u32 used = thread->block_used;

	if (!block || used + bytes > HOOK_BLOCK_BYTES) {
		__u32 index = thread->shard ? pool_take(&shared.control.blocks, shared.block_words,
							HOOK_BLOCKS, thread->shard_index + 1)
					    : HOOK_BLOCKS;

		if (index >= HOOK_BLOCKS)
			return NULL;
		thread->block = block = shared.blocks[index];
		thread->block_used = used = 0;
	}
	return (struct record_header *)(block + used);
}

/* A node with a new record. For a path, `totals` and `parent` say which. NULL if there is no room.
 */
RARE struct node *node_make(struct thread *thread, __u64 key, struct record_header header,
			    struct totals_record *totals)
{
	struct node **next =
		thread->last_used ? &thread->last_used->next_made : &thread->first_made;

	if (thread->node_count > thread->table_mask / 2)
		table_grow(thread);
	struct node *node = *next ? *next : (*next = allocate(sizeof(*node)));
	__u32 bytes = record_bytes(header.type, header.slot);
	struct record_header *record = node ? record_make(thread, bytes) : NULL;

	if (!record)
		return NULL;
	record->function = header.function;
	record->began_in = header.began_in;
	record->key = header.key;
	record->slot = header.slot;
	record->octave = header.octave;
	/* In this order, a block has no hole even if the hook is left in between. */
	__atomic_store_n(&record->type, header.type, __ATOMIC_RELEASE);
	thread->block_used += bytes;
	node->key = key;
	node->record = record;
	node->totals = totals ? totals : (struct totals_record *)record;
	node->sequence = NO_SEQUENCE;
	for (int i = 0; i < CACHED_OCTAVES; i++)
		node->buckets[i] = NULL;
	thread->last_used = node;
	thread->node_count++;
	node_link(thread, node);
	return node;
}

HOT __u64 path_key(__u64 parent, __u32 function)
{
	return (parent + function + 1) * GOLDEN_RATIO;
}

HOT __u64 part_key(const struct totals_record *totals, __u32 type, __u32 slot, __u32 octave)
{
	__u64 which = (__u64)(type << 11 | slot << 7 | octave) << 48;

	return ((__u64)totals + which) * GOLDEN_RATIO + (__u64)octave * GOLDEN_RATIO;
}

/* A record that belongs to those totals; NULL if there is no room. */
RARE void *part_of(struct thread *thread, struct totals_record *totals, __u32 type, __u32 slot,
		   __u32 octave)
{
	__u64 key = part_key(totals, type, slot, octave);
	struct node *node = node_find(thread, key);

	if (!node)
		node = node_make(thread, key,
				 (struct record_header){ type, totals->record.function,
							 totals->record.began_in,
							 totals->record.key, slot, octave },
				 totals);
	return node ? node->record : NULL;
}

HOT bool predates_mark(__u32 function, __u64 sequence)
{
	return sequence < READ_ONCE(shared.control.valid_from) ||
	       sequence < READ_ONCE(shared.valid_marks[function % VALID_MARKS]);
}

/* Whether calls from the one sequence number are outdated at the other, and no earlier than that.
 */
HOT bool is_outdated(__u32 function, __u64 sequence, __u64 present)
{
	return sequence != present && predates_mark(function, sequence);
}

/* See totals_at() in bpf/. NULL if there is no room. */
HOT struct totals_record *totals_touch(const struct thread *thread, struct totals_record *totals,
				       __u32 function)
{
	if (totals->sequence != thread->sequence) {
		if (totals->sequence && predates_mark(function, totals->sequence))
			totals->outdated = record_unsettled(totals);
		totals->sequence = thread->sequence;
	}
	return totals;
}

HOT __u64 totals_key(__u32 function, __u32 began_in)
{
	return path_extend((__u64)began_in << 32 | 1ULL << 31, function);
}

RARE struct totals_record *totals_of(struct thread *thread, __u32 function, __u32 began_in)
{
	__u64 key = totals_key(function, began_in);
	struct node *node = node_find(thread, key);

	if (!node)
		node = node_make(
			thread, key,
			(struct record_header){ RECORD_TOTALS, function, began_in, 0, 0, 0 }, NULL);
	return node ? totals_touch(thread, node->record, function) : NULL;
}

HOT struct node *path_node(struct thread *thread, __u64 parent, __u32 function, __u32 began_in)
{
	__u64 key = path_key(parent + ((__u64)began_in << 32), function);
	struct node *node = node_find(thread, key);

	if (node) {
		totals_touch(thread, node->totals, function);
		return node;
	}
	struct totals_record *totals = totals_of(thread, function, began_in);

	if (!totals || (parent != NO_PATH && thread->node_count > MAX_NODES_FOR_PATHS))
		return NULL;
	node = node_make(thread, key,
			 (struct record_header){ RECORD_PATH, function, began_in, 0, 0, 0 },
			 totals);
	if (node) {
		((struct path_record *)node->record)->parent = parent;
		node->path = given.settings.records_paths ? path_extend(parent, function) : NO_PATH;
	}
	return node;
}

/* Where a call is counted: on its path, or else without callers. NULL if there is no room at all.
 */
RARE struct node *node_of(struct thread *thread, __u64 parent, __u32 function, __u32 began_in)
{
	for (;; parent = NO_PATH) {
		struct node *node = path_node(thread, parent, function, began_in);

		if (node || parent == NO_PATH)
			return node;
		raise_flag(&shared.control.paths_were_full);
	}
}

HOT void sums_add(struct hook_sums *sums, __u64 value, __u64 in_callees, __u64 in_recursion)
{
	if (unlikely(value >> 32))
		sums->squares_high += (__u64)((unsigned __int128)value * value >> 64);
	if (unlikely(__builtin_add_overflow(sums->squares_low, value * value, &sums->squares_low)))
		sums->squares_high++;
	sums->sum += value;
	sums->in_callees += in_callees;
	sums->in_recursion += in_recursion;
	if (unlikely(~value > sums->min_inverted))
		sums->min_inverted = ~value;
	if (unlikely(value > sums->max))
		sums->max = value;
}

HOT void histogram_add(struct thread *thread, struct totals_record *totals, __u32 slot, __u64 value)
{
	__u32 bucket = bucket_of_natively(value);
	struct buckets_record *buckets =
		part_of(thread, totals, RECORD_BUCKETS, slot, bucket / BUCKETS_PER_OCTAVE);

	if (buckets)
		buckets->counts[bucket % BUCKETS_PER_OCTAVE]++;
	else
		totals->unbucketed[slot]++;
}
