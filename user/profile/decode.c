#include "profile/decode.h"

#include <json-c/json_object_iterator.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bucket.h"
#include "core/alloc.h"
#include "core/stats.h"
#include "profile/fields.h"

#define MAX_EVENTS 256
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

static void decode_call(struct decoder *decoder, json_object *object)
{
	const struct profile *profile = decoder->profile;
	struct profile_function *function = &profile->functions[profile->function_count - 1];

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

static void decode_module(struct decoder *decoder, json_object *object)
{
	struct profile *profile = decoder->profile;

	require(decoder, object, "path");
	*ARRAY_APPEND(profile->modules, profile->module_count) = (struct profile_module){
		.path = alloc_string(get_text(decoder, object, "path")),
		.build_id = alloc_string(get_text(decoder, object, "build_id")),
	};
}

static void decode_skipped(struct decoder *decoder, json_object *object)
{
	struct profile *profile = decoder->profile;

	require(decoder, object, "name");
	require(decoder, object, "reason");
	*ARRAY_APPEND(profile->skipped, profile->skipped_count) = (struct profile_skipped){
		.name = alloc_string(get_text(decoder, object, "name")),
		.module = alloc_string(get_text(decoder, object, "module")),
		.reason = alloc_string(get_text(decoder, object, "reason")),
	};
}

static void decode_pid(struct decoder *decoder, json_object *value)
{
	uint64_t pid = to_count(decoder, value, "pids");

	if (pid > INT_MAX)
		reject(decoder, "pids");
	*ARRAY_APPEND(decoder->profile->pids, decoder->profile->pid_count) = (int)pid;
}

static void decode_target(struct decoder *decoder, json_object *target)
{
	struct profile *profile = decoder->profile;

	get_strings(decoder, target, "command", &profile->command, &profile->command_count);
	profile->pid = get_int(decoder, target, "pid");
	profile->has_exit_status = field(target, "exit_status") != NULL;
	profile->exit_status = get_int(decoder, target, "exit_status");
	decode_each(decoder, target, "pids", decode_pid);
	profile->cgroup = alloc_string(get_text(decoder, target, "cgroup"));
}

void decode_header(struct decoder *decoder, json_object *root)
{
	struct profile *profile = decoder->profile;
	json_object *machine = typed_field(decoder, root, "machine", json_type_object);
	json_object *overhead = typed_field(decoder, root, "overhead", json_type_object);
	json_object *sampling = typed_field(decoder, root, "sampling", json_type_object);
	json_object *probe_costs = typed_field(decoder, root, "probe_costs", json_type_array);

	profile->final = get_bool(decoder, root, "final");
	profile->raw = get_bool(decoder, root, "raw");
	profile->elapsed_ns = get_count(decoder, root, "elapsed_ns");
	profile->is_stopped = get_bool(decoder, root, "stopped");
	profile->resets = get_count(decoder, root, "resets");
	profile->counted_from_ns = get_count(decoder, root, "counted_from_ns");
	profile->stopped_ns = get_count(decoder, root, "stopped_ns");
	profile->run_count = (uint32_t)get_int(decoder, root, "runs");
	profile->pmbpf_version = alloc_string(get_text(decoder, root, "pmbpf_version"));
	profile->machine = (struct profile_machine){
		.kernel = alloc_string(get_text(decoder, machine, "kernel")),
		.architecture = alloc_string(get_text(decoder, machine, "architecture")),
		.cpu = alloc_string(get_text(decoder, machine, "cpu")),
		.cpu_count = get_int(decoder, machine, "cpus"),
	};
	profile->overhead = (struct profile_overhead){
		.is_known = field(overhead, "slowdown") != NULL,
		.probes_ns = get_count(decoder, overhead, "probes_ns"),
		.slowdown = get_amount(decoder, overhead, "slowdown"),
		.budget = get_amount(decoder, overhead, "budget"),
	};
	decode_target(decoder, typed_field(decoder, root, "target", json_type_object));
	decode_each(decoder, root, "modules", decode_module);
	decode_each(decoder, root, "skipped", decode_skipped);
	get_strings(decoder, root, "warnings", &profile->warnings.lines, &profile->warnings.count);
	decode_events(decoder, root);
	for (size_t i = 0; i < length_of(probe_costs) && spend_counters(decoder); i++)
		decode_probe_cost(decoder, json_object_array_get_idx(probe_costs, i));
	decode_tree(decoder, root, "call_tree", &profile->calls);
	if (!sampling)
		return;
	require(decoder, sampling, "event");
	profile->sampling = (struct profile_sampling){
		.event = alloc_string(get_text(decoder, sampling, "event")),
		.frequency_hz = get_count(decoder, sampling, "frequency_hz"),
		.lost = get_count(decoder, sampling, "lost"),
		.cut = get_count(decoder, sampling, "cut"),
	};
	decode_tree(decoder, sampling, "tree", &profile->sampling.tree);
}
