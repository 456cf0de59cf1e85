#include "profile/decode.h"

#include <math.h>
#include <stdlib.h>

#include "bucket.h"
#include "core/alloc.h"
#include "core/stats.h"
#include "profile/fields.h"

#define MAX_SLOWEST_CALLS 1000
#define U128_MAX (~(unsigned __int128)0)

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
	stats->noise = get_amount(decoder, object, "noise");
	decode_sums(decoder, object, stats);
	decode_histogram(decoder, object, &stats->histogram);
	if (stats->histogram.count || !field(object, percentile_names[0]))
		return;
	stats->stated_percentiles = alloc_zeroed(PERCENTILE_COUNT, sizeof(uint64_t));
	for (size_t i = 0; i < PERCENTILE_COUNT; i++)
		stats->stated_percentiles[i] = need_count(decoder, object, percentile_names[i]);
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

static void decode_call(struct decoder *decoder, json_object *object)
{
	const struct profile *profile = decoder->profile;
	struct profile_function *function = &profile->functions[profile->function_count - 1];

	if (function->slowest_count == MAX_SLOWEST_CALLS || !profile->event_count)
		reject(decoder, "slowest");
	if (!spend_counters(decoder))
		return;

	struct profile_call *call = ARRAY_APPEND(function->slowest, function->slowest_count);

	call->tid = get_int(decoder, object, "tid");
	call->thread_name = alloc_string(get_text(decoder, object, "thread"));
	call->caller = alloc_string(get_text(decoder, object, "caller"));
	if (__builtin_mul_overflow(get_count(decoder, object, "started_unix_us"), 1000,
				   &call->started_unix_ns))
		reject(decoder, "started_unix_us");
	call->counters = alloc_zeroed(profile->event_count, sizeof(*call->counters));
	for (size_t i = 0; i < profile->event_count; i++) {
		if (!profile->events[i].reason)
			call->counters[i] = need_count(decoder, object, profile->events[i].name);
	}
	call->is_incomplete = get_bool(decoder, object, "incomplete");
	call->has_split = field(object, "queued-ns") && field(object, "blocked-ns");
	call->queued_ns = get_count(decoder, object, "queued-ns");
	call->blocked_ns = get_count(decoder, object, "blocked-ns");
}

static double get_unobserved(struct decoder *decoder, json_object *object)
{
	double observed = field(object, "observed") ? get_double(decoder, object, "observed") : 1;

	if (observed < 0 || observed > 1)
		reject(decoder, "observed");
	return 1 - observed;
}

static void decode_run(struct decoder *decoder, json_object *object)
{
	const struct profile *profile = decoder->profile;
	struct profile_function *function = &profile->functions[profile->function_count - 1];
	json_object *counters = typed_field(decoder, object, "counters", json_type_object);
	uint64_t index = need_count(decoder, object, "run");

	if (index >= profile->run_count ||
	    (function->run_count && index <= function->runs[function->run_count - 1].index))
		reject(decoder, "run");
	if (!spend_counters(decoder))
		return;

	struct profile_run *run = ARRAY_APPEND(function->runs, function->run_count);

	run->index = (uint32_t)index;
	run->calls = need_count(decoder, object, "calls");
	run->unobserved = get_unobserved(decoder, object);
	run->counters = alloc_zeroed(profile->event_count, sizeof(*run->counters));
	for (size_t i = 0; i < profile->event_count; i++) {
		json_object *counter =
			typed_field(decoder, counters, profile->events[i].name, json_type_object);

		if (counter)
			run->counters[i] = (struct run_stats){
				.samples = need_count(decoder, counter, "samples"),
				.sum = need_count(decoder, counter, "sum"),
				.subtracted = get_count(decoder, counter, "subtracted"),
				.noise = get_amount(decoder, counter, "noise"),
			};
	}
}

static struct profile_estimate decode_estimate(struct decoder *decoder, json_object *function)
{
	json_object *estimate = typed_field(decoder, function, "estimate", json_type_object);

	return (struct profile_estimate){
		.unobserved = get_unobserved(decoder, function),
		.calls = get_amount(decoder, estimate, "calls"),
		.calls_low = get_amount(decoder, estimate, "calls_low"),
		.calls_high = get_amount(decoder, estimate, "calls_high"),
	};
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
	function->is_region = get_bool(decoder, object, "region");
	function->estimate = decode_estimate(decoder, object);
	decode_tally(decoder, object, &function->tally);
	decode_each(decoder, object, "slowest", decode_call);
	decode_each(decoder, object, "runs", decode_run);
	for (size_t i = 0; i < length_of(threads) && !decoder->bad_field; i++) {
		json_object *item = json_object_array_get_idx(threads, i);
		struct profile_thread *thread =
			ARRAY_APPEND(function->threads, function->thread_count);

		thread->tid = get_int(decoder, item, "tid");
		thread->pid = get_int(decoder, item, "pid");
		thread->name = alloc_string(get_text(decoder, item, "name"));
		decode_tally(decoder, item, &thread->tally);
	}
}
