/* What is wrong is noted in the decoder, and reads as zero. JSON's null is NULL, as if missing. */
#include "profile/decode.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <json-c/json_object_iterator.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bucket.h"
#include "core/alloc.h"
#include "core/profile_fields.h"
#include "core/stats.h"

#define U128_MAX (~(unsigned __int128)0)
/* A path's parent, frame and task come before its values. */
#define PATH_LINKS 3
/* pprof's values are signed. */
#define MAX_TOTAL ((uint64_t)INT64_MAX)

static void check(struct decoder *decoder, bool is_right, const char *key)
{
	if (!is_right && !decoder->bad_field)
		decoder->bad_field = key;
}

/* NULL also if `object` is no object. */
static json_object *get(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static json_object *need(struct decoder *decoder, json_object *object, const char *key)
{
	check(decoder, get(object, key), key);
	return get(object, key);
}

static json_object *typed(struct decoder *decoder, json_object *json, json_type type,
			  const char *key)
{
	bool is_right = json_object_is_type(json, type);

	check(decoder, is_right || !json, key);
	return is_right ? json : NULL;
}

static size_t length_of(json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

static double to_double(struct decoder *decoder, json_object *json, const char *key)
{
	bool is_number = json_object_is_type(json, json_type_int) ||
			 json_object_is_type(json, json_type_double);
	double number = is_number ? json_object_get_double(json) : NAN;

	check(decoder, isfinite(number) || !json, key);
	return isfinite(number) ? number : 0;
}

static uint64_t round_to_count(double value)
{
	if (value <= 0)
		return 0;
	return value < 0x1p64 ? (uint64_t)round(value) : UINT64_MAX;
}

/* Tools such as jq rewrite a large integer as a float. */
static uint64_t to_count(struct decoder *decoder, json_object *json, const char *key)
{
	double number = to_double(decoder, json, key);

	check(decoder, number >= 0, key);
	if (json_object_is_type(json, json_type_int))
		return json_object_get_uint64(json);
	return round_to_count(number);
}

static unsigned __int128 to_integer(struct decoder *decoder, const struct field *field,
				    json_object *json, const char *key)
{
	if (field->type == FIELD_BOOL)
		return json_object_get_boolean(typed(decoder, json, json_type_boolean, key));
	if (field->type != FIELD_U128 && !(field->flags & HEXADECIMAL)) {
		unsigned __int128 count = to_count(decoder, json, key);

		count *= field->flags & MICROSECONDS ? 1000 : 1;
		check(decoder, count <= (field->type == FIELD_U64 ? UINT64_MAX : INT_MAX), key);
		return count;
	}

	const char *text = json_object_get_string(typed(decoder, json, json_type_string, key));
	unsigned __int128 value = 0;
	char *end;

	if (text && field->flags & HEXADECIMAL) {
		errno = 0;
		value = strtoull(text, &end, 16);
		check(decoder, !errno && !*end && isdigit((unsigned char)*text), key);
		return value;
	}
	for (; text && *text; text++)
		check(decoder,
		      isdigit((unsigned char)*text) && !__builtin_mul_overflow(value, 10, &value) &&
			      !__builtin_add_overflow(value, *text - '0', &value),
		      key);
	return value;
}

static void decode_histogram(struct decoder *decoder, json_object *buckets, const char *key,
			     struct histogram *histogram)
{
	for (size_t i = 0; i < length_of(buckets); i++) {
		json_object *bucket = json_object_array_get_idx(buckets, i);

		check(decoder, length_of(typed(decoder, bucket, json_type_array, key)) >= 3, key);
		if (decoder->bad_field)
			return;

		uint64_t low = to_count(decoder, json_object_array_get_idx(bucket, 0), key);
		uint64_t high = to_count(decoder, json_object_array_get_idx(bucket, 1), key);
		uint64_t count = to_count(decoder, json_object_array_get_idx(bucket, 2), key);

		check(decoder, low <= high, key);
		/* By the middle, which survives bounds that another tool has rounded. */
		histogram_add(histogram, bucket_of(low + (high - low) / 2), count);
	}
}

static void decode_value(struct decoder *decoder, const struct field *field, json_object *json,
			 const char *key, void *item)
{
	if (field->type == FIELD_HISTOGRAM) {
		decode_histogram(decoder, typed(decoder, json, json_type_array, key), key, item);
	} else if (field->type == FIELD_TEXT) {
		json = typed(decoder, json, json_type_string, key);
		*(char **)item = alloc_string(json_object_get_string(json));
	} else if (field->type == FIELD_DOUBLE) {
		double number = to_double(decoder, json, key);

		check(decoder, number >= 0 || field->flags & SIGNED, key);
		check(decoder, number <= 1 || !(field->flags & COMPLEMENT), key);
		*(double *)item = field->flags & COMPLEMENT ? 1 - number : number;
	} else {
		field_store(field->type, item, to_integer(decoder, field, json, key));
	}
}

/* A number's text is made anew: it is printed without quotes, and json-c would keep the file's. */
static void decode_number_or_text(struct decoder *decoder, json_object *json, const char *key,
				  struct profile_value *value)
{
	value->is_number = !json_object_is_type(json, json_type_string);
	if (!value->is_number) {
		value->text = alloc_string(json_object_get_string(json));
		return;
	}

	double number = to_double(decoder, json, key);

	check(decoder, number == round(number) && number >= -0x1p63 && number <= 0x1p64, key);
	value->text = number < 0 ? alloc_printf("%" PRId64, json_object_get_int64(json))
				 : alloc_printf("%" PRIu64, to_count(decoder, json, key));
}

/* A counter may state only its mean, deviation and percentiles. These sums give them back. */
static void complete_stats(struct decoder *decoder, json_object *json, struct stats *stats)
{
	if (!get(json, "sum") || !get(json, "sum_of_squares")) {
		double mean = to_double(decoder, need(decoder, json, "mean"), "mean");
		double stddev = to_double(decoder, need(decoder, json, "stddev"), "stddev");
		double spread = round(stddev * stddev * (double)stats->samples);
		unsigned __int128 *squares = &stats->sum_of_squares;

		stats->sum = round_to_count(mean * (double)stats->samples);
		*squares = (unsigned __int128)stats->sum * stats->sum / stats->samples;
		if (spread >= 0x1p127 ||
		    __builtin_add_overflow(*squares, (unsigned __int128)spread, squares))
			*squares = U128_MAX;
	}
	if (stats->histogram.count || !get(json, percentile_names[0]))
		return;
	stats->stated_percentiles = alloc_zeroed(PERCENTILE_COUNT, sizeof(uint64_t));
	for (size_t i = 0; i < PERCENTILE_COUNT; i++)
		stats->stated_percentiles[i] = to_count(
			decoder, need(decoder, json, percentile_names[i]), percentile_names[i]);
}

static size_t rank_of(const struct profile_event *event)
{
	static const char *const first[] = { "wall-ns", "cpu-ns", "off-cpu-ns" };
	size_t rank = 0;

	while (rank < ARRAY_SIZE(first) && strcmp(event->name, first[rank]) != 0)
		rank++;
	return rank;
}

static void complete_event(struct decoder *decoder, json_object *json, struct profile_event *last)
{
	struct profile_event event = *last;

	check(decoder, decoder->profile->event_count <= DECODE_MAX_EVENTS, "events");
	if (json_object_get_boolean(
		    typed(decoder, get(json, "measured"), json_type_boolean, "measured"))) {
		free(event.reason);
		event.reason = NULL;
	} else if (!event.reason) {
		event.reason = alloc_string("the profile gives no reason");
	}
	/* A pretty-printer may have sorted the keys. */
	for (; last > decoder->profile->events && rank_of(last - 1) > rank_of(&event); last--)
		last[0] = last[-1];
	*last = event;
}

/* What a struct's rows cannot say, once they are read. */
static void complete(struct decoder *decoder, const struct field *fields, json_object *json,
		     const void *owner, void *item)
{
	const struct profile *profile = decoder->profile;
	const struct profile_function *function = owner;

	if (fields == stats_fields) {
		complete_stats(decoder, json, item);
	} else if (fields == event_fields) {
		complete_event(decoder, json, item);
	} else if (fields == call_fields) {
		((struct profile_call *)item)->has_split =
			get(json, "queued-ns") && get(json, "blocked-ns");
		check(decoder,
		      profile->event_count && function->slowest_count <= DECODE_MAX_SLOWEST,
		      "slowest");
	} else if (fields == run_fields) {
		const struct profile_run *run = item;
		bool is_functions = function == &profile->functions[profile->function_count - 1];
		const struct profile_run *first =
			is_functions ? function->runs : ((const struct profile_key *)owner)->runs;

		check(decoder, run->index < profile->run_count, "run");
		check(decoder, run == first || run->index > run[-1].index, "run");
	} else if (fields == tree_fields) {
		const struct profile_tree *tree = item;
		const char *counted = tree == &profile->calls ? "calls" : "samples";

		check(decoder,
		      tree->metric_count && tree->metric_count <= ARRAY_SIZE(decoder->totals) &&
			      strcmp(tree->metrics[0], counted) == 0,
		      "metrics");
	}
}

/* A counter that does not state its samples rests on all returned calls, if it has a mean. */
static bool decode_samples(struct decoder *decoder, json_object *json, const struct tally *tally,
			   struct stats *stats)
{
	if (get(json, "samples"))
		stats->samples = to_count(decoder, get(json, "samples"), "samples");
	else if (get(json, "mean"))
		stats->samples = tally->returned;
	return stats->samples;
}

static void decode_fields(struct decoder *decoder, const struct field *fields, json_object *object,
			  void *owner);

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables, which hold no cycle */
static void decode_item(struct decoder *decoder, const struct field *field, json_object *json,
			const char *key, void *owner, void *item)
{
	if (field->flags & NUMBER_OR_TEXT) {
		decode_number_or_text(decoder, json, key, item);
	} else if (field->fields) {
		json = typed(decoder, json, json_type_object, key);
		if (field->fields == stats_fields && !decode_samples(decoder, json, owner, item))
			return;
		decode_fields(decoder, field->fields, json, item);
		if (json && !decoder->bad_field)
			complete(decoder, field->fields, json, owner, item);
	} else if (json) {
		decode_value(decoder, field, json, key, item);
	} else if (field->flags & SIGNED) {
		*(double *)item = NAN;
	}
}

static void decode_list(struct decoder *decoder, const struct field *field, json_object *array,
			void *owner)
{
	/* parse.c hands the paths over one by one. */
	size_t length = field->type == FIELD_PATH ? 0 : length_of(array);

	for (size_t i = 0; i < length && !decoder->bad_field; i++) {
		json_object *json = json_object_array_get_idx(array, i);

		check(decoder, json, field->name);
		decode_item(decoder, field, json, field->name, owner, field_append(field, owner));
	}
}

static void decode_by_name(struct decoder *decoder, const struct field *field, json_object *object,
			   void *owner)
{
	struct json_object_iterator end = json_object_iter_end(object);

	for (struct json_object_iterator at = json_object_iter_begin(object);
	     !json_object_iter_equal(&at, &end) && !decoder->bad_field;
	     json_object_iter_next(&at)) {
		json_object *json = json_object_iter_peek_value(&at);
		char **item = field_append(field, owner);

		*item = alloc_string(json_object_iter_peek_name(&at));
		check(decoder, json, field->name);
		decode_item(decoder, field, json, field->name, owner, item);
	}
}

static void decode_by_event(struct decoder *decoder, const struct field *field, json_object *object,
			    void *owner)
{
	const struct profile *profile = decoder->profile;

	check(decoder, decoder->counter_budget >= profile->event_count, "counters");
	if (decoder->bad_field)
		return;
	decoder->counter_budget -= profile->event_count;
	if (field->shape == SHAPE_PER_EVENT)
		field_allocate(field, owner, profile->event_count);
	for (decoder->event = 0; decoder->event < profile->event_count; decoder->event++) {
		const struct profile_event *event = &profile->events[decoder->event];
		json_object *json = get(object, event->name);

		if (!field_has_event(field, event))
			continue;
		check(decoder, json || !(field->flags & REQUIRED), event->name);
		decode_item(decoder, field, json, event->name, owner,
			    field_item(field, owner, decoder->event));
	}
}

/* An object that is missing requires nothing. */
static void decode_fields(struct decoder *decoder, const struct field *fields, json_object *object,
			  void *owner)
{
	size_t event_count = decoder->profile->event_count;

	for (const struct field *field = fields; field->type && !decoder->bad_field; field++) {
		if (field->write)
			continue;

		const char *key = field->name;
		bool is_read = field->size || field->flags & REQUIRED;
		json_object *json = !key ? object : is_read ? get(object, key) : NULL;

		check(decoder, json || !object || !(field->flags & REQUIRED), key);
		if (json && field->set_type == FIELD_BOOL)
			*((bool *)owner + field->set_offset) = true;
		if (field->flags & (BY_EVENT | BY_NAME))
			json = typed(decoder, json, json_type_object, key);
		if (field->flags & BY_EVENT) {
			decode_by_event(decoder, field, json, owner);
		} else if (field->flags & BY_NAME) {
			if (json)
				decode_by_name(decoder, field, json, owner);
		} else if (key && field->shape == SHAPE_ARRAY) {
			decode_list(decoder, field, typed(decoder, json, json_type_array, key),
				    owner);
		} else if (field->size &&
			   (key || (field->fields && field->shape == SHAPE_SINGLE))) {
			if (!field_length(field, owner, event_count))
				field_allocate(field, owner, event_count);
			decode_item(decoder, field, json, key, owner,
				    field_item(field, owner, decoder->event));
		}
	}
}
/* NOLINTEND(misc-no-recursion) */

void decode_header(struct decoder *decoder, json_object *root)
{
	decode_fields(decoder, profile_fields, root, decoder->profile);
}

void decode_function(struct decoder *decoder, json_object *object)
{
	struct profile *profile = decoder->profile;

	decode_fields(decoder, function_fields, object,
		      ARRAY_APPEND(profile->functions, profile->function_count));
}

static uint64_t item_of(struct decoder *decoder, json_object *array, size_t index)
{
	json_object *item = json_object_array_get_idx(array, index);

	check(decoder, item, "paths");
	return to_count(decoder, item, "paths");
}

const char *decode_path(struct decoder *decoder, json_object *array, struct profile_tree *tree)
{
	if (length_of(array) < PATH_LINKS + tree->metric_count)
		return "lacks a value for each metric";

	bool has_parent = json_object_array_get_idx(array, 0) != NULL;
	uint64_t parent = has_parent ? item_of(decoder, array, 0) : NO_PARENT;
	uint64_t frame = item_of(decoder, array, 1), task = item_of(decoder, array, 2);

	for (size_t i = 0; i < tree->metric_count; i++) {
		uint64_t value = item_of(decoder, array, PATH_LINKS + i);

		if (!decoder->bad_field && value > MAX_TOTAL - decoder->totals[i])
			return "takes a metric's total past 2^63";
		decoder->totals[i] += value;
	}
	if (decoder->bad_field)
		return "holds something other than counts";
	if (has_parent && parent >= tree->path_count)
		return "has a parent that does not come before it";
	if (frame >= tree->frame_count)
		return "names a frame that is not there";
	if (task >= tree->task_count)
		return "names a task that is not there";
	if (has_parent && tree->paths[parent].task != task)
		return "is in another task than its parent";

	uint64_t *values = alloc_zeroed(tree->metric_count, sizeof(*values));

	for (size_t i = 0; i < tree->metric_count; i++)
		values[i] = item_of(decoder, array, PATH_LINKS + i);
	*ARRAY_APPEND(tree->paths, tree->path_count) =
		(struct profile_path){ (uint32_t)parent, (uint32_t)frame, (uint32_t)task, values };
	return NULL;
}
