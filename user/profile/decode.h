/*
 * From parsed JSON to a profile's structs, by their tables. Unknown fields are ignored, and those
 * that are not REQUIRED may be missing.
 */
#pragma once

#include <json-c/json_object.h>

#include "core/profile.h"

#define DECODE_MAX_EVENTS 256
/* Of one function. */
#define DECODE_MAX_SLOWEST 1000

struct decoder {
	struct profile *profile;
	/* How many more counters may be allocated: a small file must not ask for gigabytes. */
	size_t counter_budget;
	/* The first field that was missing or of the wrong kind. Once set, the profile is junk. */
	const char *bad_field;
	size_t event;                           /* within what is BY_EVENT */
	uint64_t totals[1 + DECODE_MAX_EVENTS]; /* by metric, of the tree that is being read */
};

/* All but the functions and the trees' paths, which need the rest. */
void decode_header(struct decoder *decoder, json_object *root);
void decode_function(struct decoder *decoder, json_object *object);
/* Appends the path, or says what is wrong with it. */
const char *decode_path(struct decoder *decoder, json_object *array, struct profile_tree *tree);
