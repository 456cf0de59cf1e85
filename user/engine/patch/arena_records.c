/* Going through the shards' records, whatever the target has made of them. */
#include "engine/patch/arena_state.h"

#include <string.h>

#define OCTAVES (BUCKET_COUNT / BUCKETS_PER_OCTAVE)

/* False if a slow call or a key was being written meanwhile. */
static bool record_copy(const struct record_header *record, uint32_t type, uint8_t slot,
			union any_record *copy)
{
	/* The hook counts a return last, so this comes first. */
	const __u64 *first = type == RECORD_TOTALS
				     ? &((const struct totals_record *)record)->returned
				     : (const __u64 *)(record + 1);
	uint64_t before = READ_ONCE(*first);

	memcpy(copy, record, record_bytes(type, slot));
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	copy->header.type = type;
	copy->header.slot = slot;
	if (type == RECORD_TOTALS)
		copy->totals.returned = before;
	return (type != RECORD_SLOW_CALL && type != RECORD_KEY) ||
	       (before && before % 2 == 0 && READ_ONCE(*first) == before);
}

void records_visit(const struct hook_shared *shared, size_t function_count, const bool *wanted,
		   enum record_type only, record_visitor *visit, void *context)
{
	uint32_t count = pool_used(&shared->control.blocks, HOOK_BLOCKS);

	for (uint32_t block = 0; block < count; block++) {
		uint64_t shard = READ_ONCE(shared->block_words[block]) - 1;

		if (shard >= HOOK_SHARDS || (wanted && !wanted[shard]))
			continue;
		for (uint32_t at = 0, bytes; at + sizeof(struct record_header) <= HOOK_BLOCK_BYTES;
		     at += bytes) {
			const struct record_header *record =
				(const struct record_header *)&shared->blocks[block][at];
			uint32_t type = READ_ONCE(record->type);
			uint8_t slot = READ_ONCE(record->slot);
			union any_record copy;

			bytes = record_bytes(type, slot);
			if (!type || type >= RECORD_TYPES || bytes > sizeof(copy) ||
			    at + bytes > HOOK_BLOCK_BYTES)
				break;
			if ((!only || type == only) && record_copy(record, type, slot, &copy) &&
			    copy.header.function < function_count && slot <= HOOK_SLOT_ON_CPU &&
			    copy.header.key <= KEY_PLACES &&
			    (type != RECORD_BUCKETS || copy.header.octave < OCTAVES))
				visit(context, (uint32_t)shard, &copy);
		}
	}
}
