/*
 * From the chunks, which come in no order, to each function's and thread's histograms. They are
 * most of what a dump reads, so each bucket is touched only a few times, and nothing is sorted.
 */
#include "engine/readout_state.h"

#include <stdlib.h>

#include "core/alloc.h"

static void visit_chunk(void *context, const void *any_key, const void *value)
{
	const struct readout *readout = context;
	const struct chunk_key *key = any_key;
	const struct chunk *chunk = value;
	struct shard wanted;

	/* Only what is compared, since the rest is large. */
	wanted.key = key->totals;
	wanted.place = keys_place(readout, key->totals.function);
	if (wanted.place.function >= readout->id_count)
		return;
	const size_t *bounds = &readout->first_shards[wanted.place.function];
	struct shard *shard = bsearch(&wanted, readout->shards + bounds[0], bounds[1] - bounds[0],
				      sizeof(*shard), shards_compare);
	uint32_t first = key->slot * BUCKET_COUNT + key->chunk * BUCKETS_PER_CHUNK;

	if (!shard || !shard->has_samples || readout->event_of_slot[key->slot] < 0)
		return;
	for (uint32_t i = 0; i < BUCKETS_PER_CHUNK; i++) {
		if (chunk->counts[i])
			*ARRAY_APPEND(shard->buckets, shard->bucket_count) =
				(struct histogram_bucket){ first + i, chunk->counts[i] };
	}
}

int histograms_read(struct readout *readout)
{
	return readout->count ? readout_for_each(readout, TABLE_CHUNKS, visit_chunk, readout) : 0;
}

bool histograms_cover(const struct readout *readout, size_t slot)
{
	return slot == SLOT_WALL || readout->source->options->histograms;
}

static void add_to(struct dense *dense, size_t place, uint64_t count)
{
	dense->counts[place] += count;
	dense->in_use[place / WORD_BITS] |= 1ULL << place % WORD_BITS;
}

static void move_out(struct dense *dense, size_t slot, struct histogram *histogram)
{
	uint64_t *counts = &dense->counts[slot * (size_t)BUCKET_COUNT],
		 *in_use = &dense->in_use[slot * WORDS_PER_SLOT];

	for (uint32_t word = 0; word < WORDS_PER_SLOT; word++) {
		for (; in_use[word]; in_use[word] &= in_use[word] - 1) {
			uint32_t index = word * WORD_BITS + (uint32_t)__builtin_ctzll(in_use[word]);

			*ARRAY_APPEND(histogram->buckets, histogram->count) =
				(struct histogram_bucket){ index, counts[index] };
			counts[index] = 0;
		}
	}
}

void histograms_fill(const struct readout *readout, const struct shard *shards, size_t count,
		     struct tally *tally)
{
	size_t slot_count = readout->source->slot_count;
	uint64_t nonzero[MAX_SLOTS] = { 0 };

	for (const struct shard *shard = shards; shard < shards + count; shard++) {
		for (size_t i = 0; i < shard->bucket_count; i++) {
			const struct histogram_bucket *bucket = &shard->buckets[i];

			add_to(readout->dense, bucket->index, bucket->count);
			nonzero[bucket->index / BUCKET_COUNT] += bucket->count;
		}
		for (size_t slot = 0; slot < slot_count; slot++)
			nonzero[slot] += shard->unbucketed[slot];
	}
	for (size_t slot = 0; slot < slot_count; slot++) {
		if (readout->event_of_slot[slot] < 0)
			continue;
		struct stats *stats = &tally->counters[readout->event_of_slot[slot]];

		if (stats->samples > nonzero[slot])
			stats->min = 0;
		if (!histograms_cover(readout, slot))
			continue;
		if (stats->samples > nonzero[slot])
			add_to(readout->dense, slot * (size_t)BUCKET_COUNT,
			       stats->samples - nonzero[slot]);
		move_out(readout->dense, slot, &stats->histogram);
	}
}
