/*
 * Writes `sampling.lines` and `sampling.listings`, as docs/format.md describes them. Each takes a
 * struct profile_sampling, and profile/decode_lines.h reads them back.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

/*
 * The tree by address, as the parts into which it splits each path of the tree by function. Writes
 * nothing unless the two add up to the same, which they do not after a filter. Only the functions
 * whose instructions are listed keep their addresses.
 */
void profile_write_lines(FILE *out, const void *sampling);
void profile_write_listings(FILE *out, const void *sampling);

/* What a part holds of a metric that it does not state: the same share as of the path's samples. */
static inline uint64_t part_default_value(const uint64_t *path_values, size_t metric,
					  uint64_t samples)
{
	if (!path_values[0])
		return 0;
	return (uint64_t)((unsigned __int128)path_values[metric] * samples / path_values[0]);
}
