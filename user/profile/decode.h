/*
 * From parsed JSON to a profile's structs. Unknown fields are ignored, and those that the first
 * version of the format leaves optional may be missing.
 */
#pragma once

#include <json-c/json_object.h>

#include "core/profile.h"

struct decoder {
	struct profile *profile;
	/* How many more counters may be allocated: a small file must not ask for gigabytes. */
	size_t counter_budget;
	/* The first field that was missing or of the wrong kind. Once set, the profile is junk. */
	const char *bad_field;
};

/* All but the functions, which need the events. */
void decode_header(struct decoder *decoder, json_object *root);
void decode_function(struct decoder *decoder, json_object *object);
void decode_tree(struct decoder *decoder, json_object *object, const char *key,
		 struct profile_tree *tree);
