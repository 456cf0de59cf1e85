#include "profile/decode_lines.h"

#include <ctype.h>
#include <errno.h>
#include <json-c/json_object_iterator.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/profile_fields.h"
#include "core/profile_lines.h"
#include "core/profile_names.h"
#include "core/text.h"

#define NONE UINT32_MAX
/* As symbols/source/source.h has it. */
#define MAX_DEPTH 64
/* What a frame, a line or a path takes besides its text and values, roughly. */
#define ITEM_BYTES 64
/* A part's caller and place come before its values. */
#define PART_LINKS 2
#define TOO_LARGE "would take too much memory to read"

struct saved_place {
	const char *file, *name;
	int line;
	uint32_t outer, depth;
	uint64_t vaddr;
	uint64_t bytes; /* with those around it */
};

/* A frame by address. It gets its text last, when all is known to fit. */
struct saved_frame {
	struct key key;
	uint32_t number, function, place;
};

static json_object *get(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static bool is_array(json_object *json)
{
	return json_object_is_type(json, json_type_array);
}

/* NULL for null, and past the end. */
static json_object *item(json_object *array, size_t index)
{
	return json_object_array_get_idx(array, index);
}

/* NULL for anything but a string. */
static const char *text_of(json_object *json)
{
	return json_object_is_type(json, json_type_string) ? json_object_get_string(json) : NULL;
}

static size_t length_of(const char *text)
{
	return text ? strlen(text) : 0;
}

/* Tools such as jq rewrite a large integer as a float. */
static bool to_count(json_object *json, uint64_t *count)
{
	bool is_integer = json_object_is_type(json, json_type_int);
	double number = json_object_get_double(json);

	if ((!is_integer && !json_object_is_type(json, json_type_double)) ||
	    !(number >= 0 && number <= 0x1p63))
		return false;
	*count = is_integer ? json_object_get_uint64(json) : (uint64_t)number;
	return true;
}

/* Null gives NONE. */
static bool to_index(json_object *json, size_t count, uint32_t *index)
{
	uint64_t number = NONE;
	bool is_right = !json || (to_count(json, &number) && number < count);

	*index = (uint32_t)number;
	return is_right;
}

static bool parse_number(const char *text, int base, uint64_t *number)
{
	char *end;

	if (!text || !isdigit((unsigned char)*text))
		return false;
	errno = 0;
	*number = strtoull(text, &end, base);
	return !errno && !*end;
}

static bool spend(struct lines_decoder *decoder, uint64_t bytes)
{
	if (bytes > decoder->budget_bytes)
		return false;
	decoder->budget_bytes -= bytes;
	return true;
}

static bool decode_listing(json_object *json, struct profile_listing *listing)
{
	json_object *texts = get(json, "text");

	listing->file = alloc_string(text_of(get(json, "file")));
	listing->module = listing->file ? NULL : alloc_string(text_of(get(json, "module")));
	if (!json_object_is_type(texts, json_type_object) ||
	    !(listing->file || (listing->module &&
				parse_number(text_of(get(json, "address")), 16, &listing->vaddr))))
		return false;

	struct json_object_iterator end = json_object_iter_end(texts);

	for (struct json_object_iterator at = json_object_iter_begin(texts);
	     !json_object_iter_equal(&at, &end); json_object_iter_next(&at)) {
		struct profile_text *text = ARRAY_APPEND(listing->texts, listing->text_count);

		text->text = alloc_string(text_of(json_object_iter_peek_value(&at)));
		if (!text->text || !parse_number(json_object_iter_peek_name(&at),
						 listing->file ? 10 : 16, &text->place))
			return false;
	}
	/* A pretty-printer may have sorted the keys as text. */
	ADDRESS_SORT(listing->texts, listing->text_count);
	for (size_t i = 1; i < listing->text_count; i++) {
		if (listing->texts[i].place == listing->texts[i - 1].place)
			return false;
	}
	return true;
}

const char *decode_lines_header(struct lines_decoder *decoder, json_object *json)
{
	struct profile_sampling *sampling = decoder->sampling;
	json_object *listings = get(json, "listings"), *lines = get(json, "lines");
	json_object *files = get(lines, "files");

	if (listings && !is_array(listings))
		return "listings";
	for (size_t i = 0; listings && i < json_object_array_length(listings); i++) {
		if (!decode_listing(item(listings, i),
				    ARRAY_APPEND(sampling->listings, sampling->listing_count)))
			return "listings";
	}
	if (!lines)
		return NULL;
	if (!sampling->tree.metric_count || !is_array(files) || !is_array(get(lines, "paths")))
		return "lines";
	for (size_t i = 0; i < json_object_array_length(files); i++) {
		if (!text_of(item(files, i)))
			return "files";
		*ARRAY_APPEND(decoder->files.lines, decoder->files.count) =
			alloc_string(text_of(item(files, i)));
	}
	for (size_t i = 0; i < sampling->tree.metric_count; i++)
		*ARRAY_APPEND(sampling->by_address.metrics, sampling->by_address.metric_count) =
			alloc_string(sampling->tree.metrics[i]);
	decoder->has_lines = true;
	return NULL;
}

static size_t name_count(const struct lines_decoder *decoder)
{
	return decoder->sampling->tree.frame_count + decoder->names.count;
}

static const char *name_at(const struct lines_decoder *decoder, uint32_t index)
{
	const struct profile_tree *tree = &decoder->sampling->tree;

	if (index == NONE)
		return NULL;
	return index < tree->frame_count ? tree->frames[index].name
					 : decoder->names.lines[index - tree->frame_count];
}

static const char *append_slice(struct lines_decoder *decoder, json_object *slice, FILE *name)
{
	uint64_t start, end;
	uint32_t source;

	if (!is_array(slice) || !to_count(item(slice, 1), &start) ||
	    !to_count(item(slice, 2), &end))
		return "has a piece that is neither text nor a slice";
	if (!to_index(item(slice, 0), name_count(decoder), &source) || source == NONE)
		return "has a slice of a name that does not come before it";
	/* The name is searched for its end, which costs as if that much were copied. */
	if (!spend(decoder, end))
		return TOO_LARGE;
	if (start > end || strnlen(name_at(decoder, source), end) < end)
		return "has a slice that lies outside its name";
	if ((uint64_t)ftell(name) + end - start > MAX_SLICED_NAME_BYTES)
		return "is too long to have slices";
	fwrite(name_at(decoder, source) + start, 1, end - start, name);
	return NULL;
}

const char *decode_name(struct lines_decoder *decoder, json_object *pieces)
{
	struct text_buffer name;
	const char *fault = NULL;

	text_buffer_open(&name);
	for (size_t i = 0; !fault && i < json_object_array_length(pieces); i++) {
		if (text_of(item(pieces, i)))
			fputs(text_of(item(pieces, i)), name.stream);
		else
			fault = append_slice(decoder, item(pieces, i), name.stream);
	}
	*ARRAY_APPEND(decoder->names.lines, decoder->names.count) = text_buffer_close(&name);
	return fault;
}

const char *decode_place(struct lines_decoder *decoder, json_object *array)
{
	struct saved_place place = { .depth = 1 };
	uint32_t file, name;
	uint64_t line;

	if (!to_index(item(array, 0), decoder->files.count, &file))
		return "names a file that is not there";
	if (!to_count(item(array, 1), &line) || line > INT_MAX)
		return "lacks the number of a line";
	if (!to_index(item(array, 2), name_count(decoder), &name))
		return "has a name that is not there";
	if (!to_index(item(array, 3), decoder->place_count, &place.outer))
		return "was inlined at a place that does not come before it";
	if (item(array, 4) && !parse_number(text_of(item(array, 4)), 16, &place.vaddr))
		return "has something other than an address";
	place.file = file == NONE ? NULL : decoder->files.lines[file];
	place.line = (int)line;
	place.name = place.outer == NONE ? NULL : name_at(decoder, name);
	place.bytes = ITEM_BYTES + length_of(place.file) + length_of(place.name);
	if (!spend(decoder, place.bytes))
		return TOO_LARGE;
	if (place.outer != NONE) {
		place.depth += decoder->places[place.outer].depth;
		place.bytes += decoder->places[place.outer].bytes;
	}
	if (place.depth > MAX_DEPTH)
		return "is inlined too deeply";
	*ARRAY_APPEND(decoder->places, decoder->place_count) = place;
	return NULL;
}

static const char *decode_frame(struct lines_decoder *decoder, json_object *json, uint32_t function,
				uint32_t *number)
{
	const struct profile_tree *tree = &decoder->sampling->tree;
	struct saved_place place = { .depth = 1 };
	uint32_t index = NONE;

	if (text_of(json) ? !parse_number(text_of(json), 16, &place.vaddr)
			  : !to_index(json, decoder->place_count, &index))
		return "has a part at a place that is not there";
	if (index != NONE)
		place = decoder->places[index];

	struct key key = { (uint64_t)function << 32 | index, place.vaddr };
	struct saved_frame *frame = map_find(&decoder->frames, key);
	uint64_t bytes = place.depth * (ITEM_BYTES + tree->metric_count * sizeof(uint64_t));

	if (!frame) {
		frame = map_add(&decoder->frames, key, sizeof(*frame));
		*frame = (struct saved_frame){ key, (uint32_t)decoder->frames.count - 1, function,
					       index };
		bytes += place.bytes + length_of(tree->frames[function].name) +
			 place.depth * length_of(tree->frames[function].module);
	}
	*number = frame->number;
	return spend(decoder, bytes) ? NULL : TOO_LARGE;
}

static size_t first_part(const struct lines_decoder *decoder, size_t path)
{
	return path ? decoder->ends[path - 1] : 0;
}

/* Takes the part's values out of `left`. */
static const char *decode_part(struct lines_decoder *decoder, json_object *array,
			       const struct profile_path *whole, uint64_t *left)
{
	struct profile_tree *by_address = &decoder->sampling->by_address;
	struct profile_path part = { .parent = NO_PARENT, .task = whole->task };
	uint64_t caller;

	if (!is_array(array) || json_object_array_length(array) < PART_LINKS ||
	    !to_count(item(array, 0), &caller))
		return "has a part without a caller and a place";
	if (whole->parent != NO_PARENT) {
		size_t first = first_part(decoder, whole->parent);

		if (caller >= decoder->ends[whole->parent] - first)
			return "has a part whose caller is not there";
		part.parent = (uint32_t)(first + caller);
	}

	const char *fault = decode_frame(decoder, item(array, 1), whole->frame, &part.frame);

	if (fault)
		return fault;
	part.values = alloc_zeroed(by_address->metric_count, sizeof(*part.values));
	*ARRAY_APPEND(by_address->paths, by_address->path_count) = part;
	for (size_t i = 0; i < by_address->metric_count; i++) {
		if (PART_LINKS + i >= json_object_array_length(array))
			part.values[i] = part_default_value(whole->values, i, part.values[0]);
		else if (!to_count(item(array, PART_LINKS + i), &part.values[i]))
			return "holds something other than counts";
		if (part.values[i] > left[i])
			return "holds more than the same path of \"tree\"";
		left[i] -= part.values[i];
	}
	return NULL;
}

const char *decode_parts(struct lines_decoder *decoder, json_object *array)
{
	const struct profile_tree *tree = &decoder->sampling->tree;

	if (!decoder->has_lines || decoder->end_count == tree->path_count)
		return "is not in \"tree\"";

	const struct profile_path *whole = &tree->paths[decoder->end_count];
	uint64_t *left = alloc_zeroed(tree->metric_count, sizeof(*left));
	const char *fault = NULL;

	memcpy(left, whole->values, tree->metric_count * sizeof(*left));
	for (size_t i = 0; !fault && i < json_object_array_length(array); i++)
		fault = decode_part(decoder, item(array, i), whole, left);
	for (size_t i = 0; !fault && i < tree->metric_count; i++)
		fault = left[i] ? "holds less than the same path of \"tree\"" : NULL;
	free(left);
	*ARRAY_APPEND(decoder->ends, decoder->end_count) = decoder->sampling->by_address.path_count;
	return fault;
}

static struct profile_frame make_frame(const struct lines_decoder *decoder,
				       const struct saved_frame *saved)
{
	const struct profile_frame *function = &decoder->sampling->tree.frames[saved->function];
	struct profile_frame frame = { .name = alloc_string(function->name),
				       .module = alloc_string(function->module),
				       .vaddr = function->vaddr,
				       .instruction_vaddr = saved->key.second };

	if (saved->place != NONE)
		frame.lines =
			alloc_zeroed(decoder->places[saved->place].depth, sizeof(*frame.lines));
	for (uint32_t at = saved->place; at != NONE; at = decoder->places[at].outer) {
		const struct saved_place *place = &decoder->places[at];

		frame.lines[frame.line_count++] =
			(struct profile_line){ alloc_string(place->name), alloc_string(place->file),
					       place->line };
	}
	return frame;
}

const char *decode_lines_finish(struct lines_decoder *decoder)
{
	const struct profile_tree *tree = &decoder->sampling->tree;
	struct profile_tree *by_address = &decoder->sampling->by_address;

	if (!decoder->has_lines)
		return NULL;
	if (decoder->end_count < tree->path_count)
		return "has fewer paths than \"tree\"";
	for (size_t i = 0; i < decoder->frames.count; i++)
		*ARRAY_APPEND(by_address->frames, by_address->frame_count) =
			make_frame(decoder, decoder->frames.items[i]);
	for (size_t i = 0; i < tree->task_count; i++) {
		struct profile_task *task = ARRAY_APPEND(by_address->tasks, by_address->task_count);

		*task = tree->tasks[i];
		for (const struct field *field = task_fields; field->type; field++)
			field_unshare(field, task, 0);
	}
	return NULL;
}

void lines_decoder_free(struct lines_decoder *decoder)
{
	notes_free(&decoder->files);
	notes_free(&decoder->names);
	map_free(&decoder->frames);
	free(decoder->places);
	free(decoder->ends);
}
