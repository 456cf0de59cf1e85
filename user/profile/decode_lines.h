/* From `sampling.lines` to the tree by address, item by item, and from `sampling.listings`. */
#pragma once

#include <json-c/json_object.h>

#include "core/lookup.h"
#include "core/notes.h"
#include "core/profile.h"

/* Set the first two, and zero the rest. */
struct lines_decoder {
	struct profile_sampling *sampling;
	/* What the lines may still take, once each frame has its own and each inlined call a path.
	 */
	uint64_t budget_bytes;
	bool has_lines;
	struct notes files, names;
	struct saved_place *places;
	size_t place_count;
	struct map frames;
	size_t *ends; /* for each path of the tree so far, where its parts end */
	size_t end_count;
};

/* Each returns what is wrong, or NULL. Call them in this order, once the tree's own are read. */

/* `sampling` without its long lists. Here the answer is the name of a field. */
const char *decode_lines_header(struct lines_decoder *decoder, json_object *sampling);
const char *decode_name(struct lines_decoder *decoder, json_object *pieces);
const char *decode_place(struct lines_decoder *decoder, json_object *array);
const char *decode_parts(struct lines_decoder *decoder, json_object *array);
const char *decode_lines_finish(struct lines_decoder *decoder);

void lines_decoder_free(struct lines_decoder *decoder);
