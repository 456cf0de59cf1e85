/* One reading of the tables, as its parts share it. */
#pragma once

#include "engine/readout_source.h"

/* One entry of the table of totals. */
struct shard {
	struct totals_key key;
	struct tally tally;
	struct path_totals outermost;
	int pid;
	char name[THREAD_NAME_SIZE], process_name[THREAD_NAME_SIZE];
	uint64_t unbucketed[MAX_SLOTS];
	struct histogram_bucket *buckets; /* in no order; an index counts on through the slots */
	size_t bucket_count;
	bool has_samples;
	int64_t still_outdated; /* calls that are outdated, but whose frames are still there */
};

#define WORD_BITS 64
#define WORDS_PER_SLOT ((size_t)BUCKET_COUNT / WORD_BITS)
_Static_assert(BUCKET_COUNT % WORD_BITS == 0, "a slot's buckets fill whole words");

/* The buckets of all slots, one slot after the other. All zero between uses. */
struct dense {
	uint64_t counts[MAX_SLOTS * BUCKET_COUNT];
	uint64_t in_use[MAX_SLOTS * WORDS_PER_SLOT];
};

struct readout {
	const struct readout_source *source;
	const size_t *rows;
	size_t id_count;
	struct profile *profile;
	int event_of_slot[MAX_SLOTS]; /* -1 for one that was not measured */
	struct shard *shards;         /* sorted by key */
	size_t count;
	size_t *first_shards; /* for each id, and for the one after the last */
	struct dense *dense;
	struct path_entry *paths;
	size_t path_count;
	uint64_t too_deep, too_nested, declined, no_room, unbucketed, left_out, unseen, outdated;
	uint64_t returned, untimed, cpu_ns;
	bool is_often_incomplete, has_nested_calls;
};

/* NULL for an id that is not in the profile, or is another engine's. */
static inline struct profile_function *readout_function(const struct readout *readout, uint32_t id)
{
	const struct readout_source *source = readout->source;

	return id < readout->id_count && readout->rows[id] != NO_ROW &&
			       source->selection->functions[id].is_patched == source->is_patched
		       ? &readout->profile->functions[readout->rows[id]]
		       : NULL;
}

static inline int readout_for_each(const struct readout *readout, enum readout_table table,
				   entry_visitor *visit, void *context)
{
	return readout->source->for_each(readout->source->engine, table, visit, context);
}

/* Gives each shard its buckets. */
int histograms_read(struct readout *readout);
bool histograms_cover(const struct readout *readout, size_t slot);
/* Sets the histograms of a tally that is the sum of those shards. */
void histograms_fill(const struct readout *readout, const struct shard *shards, size_t count,
		     struct tally *tally);

int paths_read(struct readout *readout);
/* Sets the profile's tree from those paths, which it frees, and from the shards. */
void paths_describe(struct readout *readout);

int slowest_read(const struct readout *readout);
