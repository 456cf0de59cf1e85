/* The differences of counters and trees between two dumps. None is ever negative. */
#pragma once

#include <string.h>

#include "core/alloc.h"
#include "core/profile.h"

/* Dumps are read from live maps, so one field may lag behind what an earlier dump saw. */
static inline uint64_t growth(uint64_t earlier, uint64_t later)
{
	return later > earlier ? later - earlier : 0;
}

static inline void *copy_array(const void *items, size_t count, size_t size)
{
	return items ? memcpy(alloc_zeroed(count, size), items, count * size) : NULL;
}

struct tally subtract_tally(const struct tally *earlier, const struct tally *later,
			    size_t event_count);
/* Leaves out the paths on which nothing happened. */
void subtract_tree(const struct profile_tree *earlier, const struct profile_tree *later,
		   struct profile_tree *interval);
