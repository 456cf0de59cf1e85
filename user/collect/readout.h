/* One reading of the maps, as its parts share it. */
#pragma once

#include "collect/state.h"

/* One entry of the map of totals. */
struct shard {
	struct totals_key key;
	struct tally tally;
	struct path_totals outermost;
	int pid;
	char name[THREAD_NAME_SIZE], process_name[THREAD_NAME_SIZE];
	uint64_t unbucketed[MAX_SLOTS];
	int64_t still_outdated; /* calls that are outdated, but whose frames are still there */
};

struct readout {
	const struct collector *collector;
	const struct collector_names *names;
	struct profile *profile;
	int event_of_slot[MAX_SLOTS]; /* -1 for one that was not measured */
	struct shard *shards;         /* sorted by key */
	size_t count;
	struct path_entry *paths;
	size_t path_count;
	uint64_t too_deep, too_nested, no_room, unbucketed, left_out, outdated;
	uint64_t cpu_ns;
	bool is_often_incomplete;
};

/* NULL for an id that is not in the profile. */
static inline struct profile_function *readout_function(const struct readout *readout, uint32_t id)
{
	const struct collector_names *names = readout->names;

	return id < names->id_count && names->rows[id] != SIZE_MAX
		       ? &readout->profile->functions[names->rows[id]]
		       : NULL;
}

/* Call it before the totals are read, which then hold the start of every path. */
int paths_read(struct readout *readout);
/* Sets the profile's tree from those paths, which it frees, and from the shards. */
void paths_describe(struct readout *readout);

int slowest_read(const struct readout *readout);
