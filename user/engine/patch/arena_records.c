/* Going through the shards' records, whatever the target has made of them. */
#include "engine/patch/arena_state.h"

#include <string.h>

#define OCTAVES (BUCKET_COUNT / BUCKETS_PER_OCTAVE)

/* False if a slow call was being replaced meanwhile. */
static bool record_copy(const struct record_header *record, uint32_t type, union any_record *copy)
{
	/* The hook counts a return last, so this comes first. */
	const __u64 *first = type == RECORD_TOTALS
				     ? &((const struct totals_record *)record)->returned
				     : (const __u64 *)(record + 1);
	uint64_t before = READ_ONCE(*first);

	memcpy(copy, record, record_bytes(type));
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	copy->header.type = type;
	if (type == RECORD_TOTALS)
		copy->totals.returned = before;
	return type != RECORD_SLOW_CALL ||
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
		for (uint32_t at = 0, type; at + sizeof(struct record_header) <= HOOK_BLOCK_BYTES;
		     at += record_bytes(type)) {
			const struct record_header *record =
				(const struct record_header *)&shared->blocks[block][at];
			union any_record copy;

			type = READ_ONCE(record->type);
			if (!type || type >= RECORD_TYPES ||
			    at + record_bytes(type) > HOOK_BLOCK_BYTES)
				break;
			if ((!only || type == only) && record_copy(record, type, &copy) &&
			    copy.header.function < function_count &&
			    copy.header.slot <= HOOK_SLOT_ON_CPU &&
			    (type != RECORD_BUCKETS || copy.header.octave < OCTAVES))
				visit(context, (uint32_t)shard, &copy);
		}
	}
}
