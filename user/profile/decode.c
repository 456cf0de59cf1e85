#include "profile/decode.h"

#include <ctype.h>
#include <errno.h>
#include <json-c/json_object_iterator.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bucket.h"
#include "core/alloc.h"
#include "core/stats.h"

#define MAX_EVENTS 256
#define U128_MAX (~(unsigned __int128)0)

static void reject(struct decoder *decoder, const char *key)
{
	if (!decoder->bad_field)
		decoder->bad_field = key;
}

/* NULL if the field is null or missing, or `object` is no object. */
static json_object *field(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static void require(struct decoder *decoder, json_object *object, const char *key)
{
	if (!field(object, key))
		reject(decoder, key);
}

static json_object *typed_field(struct decoder *decoder, json_object *object, const char *key,
				json_type type)
{
	json_object *value = field(object, key);

	if (!value || json_object_is_type(value, type))
		return value;
	reject(decoder, key);
	return NULL;
}

static size_t length_of(json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

static const char *get_text(struct decoder *decoder, json_object *object, const char *key)
{
	return json_object_get_string(typed_field(decoder, object, key, json_type_string));
}

static bool get_bool(struct decoder *decoder, json_object *object, const char *key)
{
	return json_object_get_boolean(typed_field(decoder, object, key, json_type_boolean));
}

static double to_double(struct decoder *decoder, json_object *value, const char *key)
{
	bool is_number = json_object_is_type(value, json_type_int) ||
			 json_object_is_type(value, json_type_double);

	if (is_number && isfinite(json_object_get_double(value)))
		return json_object_get_double(value);
	if (value)
		reject(decoder, key);
	return 0;
}

static double get_double(struct decoder *decoder, json_object *object, const char *key)
{
	return to_double(decoder, field(object, key), key);
}

static uint64_t round_to_count(double value)
{
	if (value <= 0)
		return 0;
	return value < 0x1p64 ? (uint64_t)round(value) : UINT64_MAX;
}

/* Tools such as jq rewrite a large integer as a float. */
static uint64_t to_count(struct decoder *decoder, json_object *value, const char *key)
{
	double number = to_double(decoder, value, key);

	if (number < 0)
		reject(decoder, key);
	if (json_object_is_type(value, json_type_int))
		return json_object_get_uint64(value);
	return round_to_count(number);
}

static uint64_t get_count(struct decoder *decoder, json_object *object, const char *key)
{
	return to_count(decoder, field(object, key), key);
}

static uint64_t need_count(struct decoder *decoder, json_object *object, const char *key)
{
	require(decoder, object, key);
	return get_count(decoder, object, key);
}

static int get_int(struct decoder *decoder, json_object *object, const char *key)
{
	uint64_t value = get_count(decoder, object, key);

	if (value <= INT_MAX)
		return (int)value;
	reject(decoder, key);
	return 0;
}

static unsigned __int128 get_u128(struct decoder *decoder, json_object *object, const char *key)
{
	unsigned __int128 value = 0;

	for (const char *digit = get_text(decoder, object, key); digit && *digit; digit++) {
		if (!isdigit((unsigned char)*digit) || __builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, *digit - '0', &value))
			reject(decoder, key);
	}
	return value;
}

static uint64_t get_address(struct decoder *decoder, json_object *object)
{
	const char *text = get_text(decoder, object, "address");
	char *end;

	if (!text)
		return 0;
	errno = 0;

	uint64_t address = strtoull(text, &end, 16);

	if (errno || *end || !isdigit((unsigned char)*text))
		reject(decoder, "address");
	return address;
}

static void get_strings(struct decoder *decoder, json_object *object, const char *key,
			char ***texts, size_t *count)
{
	json_object *array = typed_field(decoder, object, key, json_type_array);

	for (size_t i = 0; i < length_of(array); i++) {
		json_object *item = json_object_array_get_idx(array, i);

		if (json_object_is_type(item, json_type_string))
			*ARRAY_APPEND(*texts, *count) = alloc_string(json_object_get_string(item));
		else
			reject(decoder, key);
	}
}

static void decode_histogram(struct decoder *decoder, json_object *object,
			     struct histogram *histogram)
{
	static const char key[] = "histogram";
	json_object *buckets = typed_field(decoder, object, key, json_type_array);

	for (size_t i = 0; i < length_of(buckets); i++) {
		json_object *bucket = json_object_array_get_idx(buckets, i);

		if (!json_object_is_type(bucket, json_type_array) || length_of(bucket) < 3) {
			reject(decoder, key);
			return;
		}

		uint64_t low = to_count(decoder, json_object_array_get_idx(bucket, 0), key);
		uint64_t high = to_count(decoder, json_object_array_get_idx(bucket, 1), key);
		uint64_t count = to_count(decoder, json_object_array_get_idx(bucket, 2), key);

		if (high < low)
			reject(decoder, key);
		/* By the middle, which survives bounds that another tool has rounded. */
		histogram_add(histogram, bucket_of(low + (high - low) / 2), count);
	}
}

/* The sum of squares that gives this standard deviation back. */
static unsigned __int128 squares_for(const struct stats *stats, double stddev)
{
	unsigned __int128 squares = (unsigned __int128)stats->sum * stats->sum / stats->samples;
	double spread = round(stddev * stddev * (double)stats->samples);

	if (spread >= 0x1p127 ||
	    __builtin_add_overflow(squares, (unsigned __int128)spread, &squares))
		return U128_MAX;
	return squares;
}

static void decode_sums(struct decoder *decoder, json_object *object, struct stats *stats)
{
	if (field(object, "sum") && field(object, "sum_of_squares")) {
		stats->sum = get_count(decoder, object, "sum");
		stats->sum_of_squares = get_u128(decoder, object, "sum_of_squares");
		return;
	}
	require(decoder, object, "mean");
	require(decoder, object, "stddev");
	stats->sum = round_to_count(get_double(decoder, object, "mean") * (double)stats->samples);
	stats->sum_of_squares = squares_for(stats, get_double(decoder, object, "stddev"));
}

static void decode_stats(struct decoder *decoder, json_object *object, uint64_t returned,
			 struct stats *stats)
{
	if (field(object, "samples"))
		stats->samples = get_count(decoder, object, "samples");
	else if (field(object, "mean"))
		stats->samples = returned;
	if (!stats->samples)
		return;
	stats->total = need_count(decoder, object, "total");
	stats->self = need_count(decoder, object, "self");
	stats->min = need_count(decoder, object, "min");
	stats->max = need_count(decoder, object, "max");
	stats->subtracted = get_count(decoder, object, "subtracted");
	stats->noise = get_double(decoder, object, "noise");
	decode_sums(decoder, object, stats);
	decode_histogram(decoder, object, &stats->histogram);
	if (stats->histogram.count || !field(object, percentile_names[0]))
		return;
	stats->stated_percentiles = alloc_zeroed(PERCENTILE_COUNT, sizeof(uint64_t));
	for (size_t i = 0; i < PERCENTILE_COUNT; i++)
		stats->stated_percentiles[i] = need_count(decoder, object, percentile_names[i]);
}

static bool spend_counters(struct decoder *decoder)
{
	if (decoder->counter_budget < decoder->profile->event_count) {
		reject(decoder, "counters");
		return false;
	}
	decoder->counter_budget -= decoder->profile->event_count;
	return true;
}

static void decode_tally(struct decoder *decoder, json_object *object, struct tally *tally)
{
	const struct profile *profile = decoder->profile;
	json_object *counters = typed_field(decoder, object, "counters", json_type_object);

	tally->calls = need_count(decoder, object, "calls");
	tally->returned = need_count(decoder, object, "returned");
	tally->unwound = get_count(decoder, object, "unwound");
	tally->open = get_count(decoder, object, "open");
	tally->lost = get_count(decoder, object, "lost");
	tally->incomplete = get_count(decoder, object, "incomplete");
	tally->left_out = get_count(decoder, object, "left_out");
	if (!spend_counters(decoder))
		return;
	tally->counters = alloc_zeroed(profile->event_count, sizeof(*tally->counters));
	for (size_t i = 0; i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];

		if (!event->reason)
			decode_stats(decoder,
				     typed_field(decoder, counters, event->name, json_type_object),
				     tally->returned, &tally->counters[i]);
	}
}

void decode_function(struct decoder *decoder, json_object *object)
{
	struct profile *profile = decoder->profile;
	struct profile_function *function =
		ARRAY_APPEND(profile->functions, profile->function_count);
	json_object *threads = typed_field(decoder, object, "threads", json_type_array);

	require(decoder, object, "name");
	function->name = alloc_string(get_text(decoder, object, "name"));
	function->symbol = alloc_string(get_text(decoder, object, "symbol"));
	function->module = alloc_string(get_text(decoder, object, "module"));
	function->file = alloc_string(get_text(decoder, object, "file"));
	function->line = get_int(decoder, object, "line");
	function->vaddr = get_address(decoder, object);
	function->exit = alloc_string(get_text(decoder, object, "exit"));
	decode_tally(decoder, object, &function->tally);
	for (size_t i = 0; i < length_of(threads) && !decoder->bad_field; i++) {
		json_object *item = json_object_array_get_idx(threads, i);
		struct profile_thread *thread =
			ARRAY_APPEND(function->threads, function->thread_count);

		thread->tid = get_int(decoder, item, "tid");
		thread->name = alloc_string(get_text(decoder, item, "name"));
		decode_tally(decoder, item, &thread->tally);
	}
}

static void decode_event(struct decoder *decoder, const char *name, json_object *object)
{
	struct profile *profile = decoder->profile;

	for (size_t i = 0; i < profile->event_count; i++) {
		if (strcmp(profile->events[i].name, name) == 0)
			return;
	}

	struct profile_event *event = ARRAY_APPEND(profile->events, profile->event_count);
	const char *reason = get_text(decoder, object, "reason");

	require(decoder, object, "measured");
	event->name = alloc_string(name);
	if (!get_bool(decoder, object, "measured"))
		event->reason = alloc_string(reason ? reason : "the profile gives no reason");
}

static void decode_events(struct decoder *decoder, json_object *root)
{
	static const char *const first[] = { "wall-ns", "cpu-ns", "off-cpu-ns" };
	json_object *events = typed_field(decoder, root, "events", json_type_object);

	if (!events || json_object_object_length(events) > MAX_EVENTS) {
		reject(decoder, "events");
		return;
	}
	/* A pretty-printer may have sorted the keys. */
	for (size_t i = 0; i < ARRAY_SIZE(first); i++) {
		if (field(events, first[i]))
			decode_event(decoder, first[i], field(events, first[i]));
	}

	struct json_object_iterator end = json_object_iter_end(events);

	for (struct json_object_iterator at = json_object_iter_begin(events);
	     !json_object_iter_equal(&at, &end); json_object_iter_next(&at))
		decode_event(decoder, json_object_iter_peek_name(&at),
			     json_object_iter_peek_value(&at));
}

static void decode_probe_cost(struct decoder *decoder, json_object *object)
{
	struct profile *profile = decoder->profile;
	json_object *counters = typed_field(decoder, object, "counters", json_type_object);
	struct profile_probe_cost *probe =
		ARRAY_APPEND(profile->probe_costs, profile->probe_cost_count);

	require(decoder, object, "kind");
	probe->kind = alloc_string(get_text(decoder, object, "kind"));
	probe->cost = alloc_zeroed(profile->event_count, sizeof(*probe->cost));
	probe->noise = alloc_zeroed(profile->event_count, sizeof(*probe->noise));
	for (size_t i = 0; i < profile->event_count; i++) {
		json_object *counter = field(counters, profile->events[i].name);

		probe->cost[i] = get_double(decoder, counter, "cost");
		probe->noise[i] = get_double(decoder, counter, "noise");
	}
}

void decode_header(struct decoder *decoder, json_object *root)
{
	struct profile *profile = decoder->profile;
	json_object *target = typed_field(decoder, root, "target", json_type_object);
	json_object *probe_costs = typed_field(decoder, root, "probe_costs", json_type_array);

	profile->final = get_bool(decoder, root, "final");
	profile->raw = get_bool(decoder, root, "raw");
	profile->elapsed_ns = get_count(decoder, root, "elapsed_ns");
	get_strings(decoder, target, "command", &profile->command, &profile->command_count);
	profile->pid = get_int(decoder, target, "pid");
	profile->has_exit_status = field(target, "exit_status") != NULL;
	profile->exit_status = get_int(decoder, target, "exit_status");
	get_strings(decoder, root, "warnings", &profile->warnings.lines, &profile->warnings.count);
	decode_events(decoder, root);
	for (size_t i = 0; i < length_of(probe_costs) && spend_counters(decoder); i++)
		decode_probe_cost(decoder, json_object_array_get_idx(probe_costs, i));
}
