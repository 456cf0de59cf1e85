/* One reading of the tables, as its parts share it. */
#pragma once

#include "core/lookup.h"
#include "engine/readout_source.h"

/* An id under which a function's calls are counted by their value. */
struct key_row {
	uint64_t id;
	uint32_t function;
	uint32_t row; /* the same for all ids with that function and text */
	char *text;
};

/* For the calls whose key would have been known at their return. No table has it. */
#define UNDECIDED_ID(function) (1ULL << 32 | (function))

/* What the calls under an id belong to. */
struct row_place {
	uint32_t function, row;
	const char *key; /* NULL without --key */
};

/* One entry of the table of totals. */
struct shard {
	struct totals_key key; /* with the function's id, and never a key's */
	struct row_place place;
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
	struct shard *shards;         /* sorted by function, row and shard */
	size_t count;
	size_t *first_shards; /* for each id, and for the one after the last */
	struct key_row *keys; /* sorted by id */
	size_t key_count;
	struct map threads; /* of struct thread_place, by function and thread */
	struct dense *dense;
	struct path_entry *paths;
	size_t path_count;
	uint64_t too_deep, too_nested, declined, no_room, unbucketed, left_out, unseen, outdated;
	uint64_t returned, untimed, cpu_ns;
	bool has_ended; /* no process is left */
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

/* A qsort() and bsearch() function for struct shard. */
static inline int shards_compare(const void *left, const void *right)
{
	const struct shard *a = left, *b = right;

	if (a->place.function != b->place.function)
		return a->place.function < b->place.function ? -1 : 1;
	if (a->place.row != b->place.row)
		return a->place.row < b->place.row ? -1 : 1;
	return (a->key.shard > b->key.shard) - (a->key.shard < b->key.shard);
}

/* Call it before the totals are read, which lack the keys that have come since. */
int keys_read(struct readout *readout);
/* Whether the function has a --key. */
bool keys_divide(const struct readout *readout, uint32_t function);
struct row_place keys_place(const struct readout *readout, uint64_t id);
void keys_free(struct readout *readout);
/* Sets the call's key and its values. */
void values_describe(const struct selection *selection, uint32_t function,
		     const struct call_values *values, struct profile_call *call);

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
