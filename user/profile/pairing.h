/* Finds the same source function in the profiles of two builds. */
#pragma once

#include "core/profile.h"

enum side {
	SIDE_OLD,
	SIDE_NEW,
	SIDE_COUNT,
};

/* The rows that one function of the source has in a profile: its clones and instances. */
struct source_function {
	char *name; /* without a clone's suffix or a hash */
	const struct profile_function **rows;
	size_t row_count; /* 0 if the profile lacks it */
	/* For a key, whose text is `name`: its part of each row. Else NULL. */
	const struct profile_key **keys;
	bool is_piece; /* what is left where the function's beginning was inlined */
};

struct pair {
	struct source_function sides[SIDE_COUNT];
};

/*
 * Names must agree. Among namesakes, the module and the source file decide, by as much of their
 * paths as the builds share. The pairs come in the order of their names, and point into the
 * profiles. A function that is in only one has a pair of its own.
 */
struct pair *pairs_find(const struct profile *const profiles[SIDE_COUNT], size_t *count);
/* The row's name without a clone's suffix or a hash. The caller frees it. */
char *pairing_source_name(const struct profile_function *row);
/* Like pairs_find(), for rows whose names are to be taken as they are. */
struct pair *pairs_of_source_names(const struct profile *const profiles[SIDE_COUNT], size_t *count);
/* A function's keys, by their text. */
struct pair *pairs_of_keys(const struct pair *pair, size_t *count);
void pairs_free(struct pair *pairs, size_t count);

/* Whether another of the pairs, which are in the order of their names, has its name. */
bool pair_has_namesake(const struct pair *pairs, size_t count, const struct pair *pair);
/* One side that the function is in: the newer, if both. */
const struct source_function *pair_latest(const struct pair *pair);
