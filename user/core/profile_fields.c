/*
 * A row has its name in JSON, its member, its flags, its rule for intervals and its rule for
 * merging runs: see field.h. JSON has the fields in the order of their rows.
 *
 * A new column takes a number above all others, so that no released one moves. CSV has the samples
 * of a function in columns 23 and 24.
 */
#include "core/profile_fields.h"

#include <stdlib.h>
#include <sys/param.h>

#include "core/number.h"
#include "core/profile_lines.h"
#include "core/stats.h"

static bool mean(const void *stats, union field_value *value)
{
	value->amount = number_round(stats_mean(stats));
	return true;
}

static bool stddev(const void *stats, union field_value *value)
{
	value->amount = number_round(stats_stddev(stats));
	return true;
}

static bool p50(const void *stats, union field_value *value)
{
	return stats_percentile(stats, PERCENTILE_50, &value->count);
}

static bool p90(const void *stats, union field_value *value)
{
	return stats_percentile(stats, PERCENTILE_90, &value->count);
}

static bool p99(const void *stats, union field_value *value)
{
	return stats_percentile(stats, PERCENTILE_99, &value->count);
}

static bool in_noise(const void *stats, union field_value *value)
{
	value->flag = stats_in_noise(stats);
	return true;
}

static void merge_extremes_and_noise(void *into, const void *from)
{
	struct stats *whole = into;
	const struct stats *part = from;

	if (!part->samples)
		return;

	double share = (double)part->samples / ((double)whole->samples + (double)part->samples);

	whole->min = whole->samples ? MIN(whole->min, part->min) : part->min;
	whole->max = whole->samples ? MAX(whole->max, part->max) : part->max;
	whole->noise += (part->noise - whole->noise) * share;
	whole->cold_noise += (part->cold_noise - whole->cold_noise) * share;
	free(whole->stated_percentiles);
	whole->stated_percentiles = NULL;
}

#define IF_SAMPLES SET_IF(stats, samples)

/* Their columns come once for each event. */
const struct field stats_fields[] = {
	{ "total", MEMBER(stats, total), NULLABLE | REQUIRED, SUBTRACT, ADD, .column = 1,
	  IF_SAMPLES },
	{ "self", MEMBER(stats, self), NULLABLE | REQUIRED, SUBTRACT, ADD, .column = 2,
	  IF_SAMPLES },
	{ "mean", COMPUTED(DOUBLE, mean), NULLABLE, .column = 3, IF_SAMPLES },
	{ "stddev", COMPUTED(DOUBLE, stddev), NULLABLE, .column = 4, IF_SAMPLES },
	{ "min", MEMBER(stats, min), NULLABLE | REQUIRED, .column = 5, IF_SAMPLES },
	{ "max", MEMBER(stats, max), NULLABLE | REQUIRED, .column = 6, IF_SAMPLES },
	{ "p50", COMPUTED(U64, p50), NULLABLE, .column = 7 },
	{ "p90", COMPUTED(U64, p90), NULLABLE, .column = 8 },
	{ "p99", COMPUTED(U64, p99), NULLABLE, .column = 9 },
	{ "samples", MEMBER(stats, samples), 0, SUBTRACT, ADD },
	{ "sum", MEMBER(stats, sum), OPTIONAL, SUBTRACT, ADD, IF_SAMPLES },
	{ "sum_of_squares", MEMBER(stats, sum_of_squares), OPTIONAL, SUBTRACT, ADD, IF_SAMPLES },
	{ "subtracted", MEMBER(stats, subtracted), OPTIONAL, SUBTRACT, ADD, IF_SAMPLES },
	{ "noise", MEMBER(stats, noise), OPTIONAL, IF_SAMPLES },
	{ "cold_noise", MEMBER(stats, cold_noise), OPTIONAL, IF_SAMPLES },
	{ "in_noise", COMPUTED(BOOL, in_noise), OPTIONAL, .column = 10, IF_SAMPLES },
	{ "histogram", MEMBER(stats, histogram), OPTIONAL, SUBTRACT, ADD, IF_SAMPLES },
	{ NULL, POINTER(stats, stated_percentiles, SHAPE_PER_PERCENTILE, NULL) },
	{ 0 },
};

const struct field tally_fields[] = {
	{ "calls", MEMBER(tally, calls), REQUIRED, SUBTRACT, ADD, .column = 10 },
	{ "returned", MEMBER(tally, returned), REQUIRED, SUBTRACT, ADD, .column = 11 },
	{ "unwound", MEMBER(tally, unwound), 0, SUBTRACT, ADD, .column = 12 },
	{ "open", MEMBER(tally, open), 0, KEEP_LATER, ADD, .column = 13 },
	{ "lost", MEMBER(tally, lost), 0, SUBTRACT, ADD, .column = 14 },
	{ "incomplete", MEMBER(tally, incomplete), OPTIONAL, SUBTRACT, ADD, .column = 15 },
	{ "left_out", MEMBER(tally, left_out), OPTIONAL, SUBTRACT, ADD, .column = 16 },
	{ "missing_probes", MEMBER(tally, missing_probes), OPTIONAL, SUBTRACT, ADD, .column = 26 },
	{ "unwound_timed", MEMBER(tally, unwound_timed), OPTIONAL, SUBTRACT, ADD, .column = 27 },
	{ "unwound_wall_ns", MEMBER(tally, unwound_wall_ns), OPTIONAL, SUBTRACT, ADD, .column = 28,
	  SET_IF(tally, unwound_timed) },
	{ "unwound_cpu_ns", MEMBER(tally, unwound_cpu_ns), OPTIONAL, SUBTRACT, ADD, .column = 29,
	  SET_IF(tally, unwound_timed) },
	{ "counters", PER_EVENT(tally, counters, stats_fields), BY_EVENT, SUBTRACT, ADD,
	  .column = 17, .before_merge = merge_extremes_and_noise },
	{ 0 },
};

const struct field thread_fields[] = {
	{ "tid", MEMBER(profile_thread, tid), KEY, .column = 8 },
	{ "pid", MEMBER(profile_thread, pid), OPTIONAL },
	{ "name", MEMBER(profile_thread, name), NULLABLE, .column = 9, .title = "thread" },
	{ NULL, NESTED(profile_thread, tally, tally_fields), 0, SUBTRACT, ADD },
	{ 0 },
};

const struct field key_fields[] = {
	{ "key", MEMBER(profile_key, key), REQUIRED | KEY, .column = 30 },
	{ NULL, NESTED(profile_key, tally, tally_fields), 0, SUBTRACT, ADD },
	{ "runs", ARRAY(profile_key, runs, run_count, run_fields), OPTIONAL, DROP, APPEND },
	{ 0 },
};

static const struct field value_fields[] = {
	{ NULL, MEMBER(profile_value, expression) },
	{ "text", MEMBER(profile_value, text) },
	{ "is_number", MEMBER(profile_value, is_number) },
	{ 0 },
};

static const struct field wait_fields[] = {
	{ "ns", MEMBER(profile_wait, ns), REQUIRED },
	{ "reason", MEMBER(profile_wait, reason), REQUIRED },
	{ "count", MEMBER(profile_wait, count) },
	{ "stack", ARRAY(profile_wait, stack.names, stack.depth, NULL) },
	{ 0 },
};

static const struct field running_fields[] = {
	{ "samples", MEMBER(profile_running, samples), REQUIRED },
	{ "ns", MEMBER(profile_running, ns) },
	{ "stack", ARRAY(profile_running, stack.names, stack.depth, NULL) },
	{ 0 },
};

static const struct field callee_fields[] = {
	{ "name", MEMBER(profile_callee, name), REQUIRED },
	{ "calls", MEMBER(profile_callee, calls), REQUIRED },
	{ "wall-ns", MEMBER(profile_callee, wall_ns), REQUIRED },
	{ 0 },
};

#define IF_WHY SET_IF(profile_call, why.is_known)

/* The time of day is no key: it follows the system's clock, which may be set between two dumps. */
const struct field call_fields[] = {
	{ "tid", MEMBER(profile_call, tid), KEY },
	{ "thread", MEMBER(profile_call, thread_name), NULLABLE },
	{ "caller", MEMBER(profile_call, caller), NULLABLE },
	/* Nanoseconds since 1970 do not fit into the doubles of jq and JavaScript. */
	{ "started_unix_us", MEMBER(profile_call, started_unix_ns), NULLABLE | MICROSECONDS },
	{ NULL, PER_EVENT(profile_call, counters, NULL), BY_EVENT | REQUIRED | KEY },
	{ "queued-ns", MEMBER(profile_call, run_queue_ns), NULLABLE,
	  SET_IF(profile_call, has_split) },
	{ "blocked-ns", MEMBER(profile_call, blocked_ns), NULLABLE,
	  SET_IF(profile_call, has_split) },
	{ "incomplete", MEMBER(profile_call, is_incomplete), OPTIONAL },
	{ "key", MEMBER(profile_call, key), OPTIONAL },
	{ "values", ARRAY(profile_call, values, value_count, value_fields),
	  OPTIONAL | BY_NAME | NUMBER_OR_TEXT },
	{ "stack", ARRAY(profile_call, why.stack.names, why.stack.depth, NULL), OPTIONAL, IF_WHY },
	{ "waits", ARRAY(profile_call, why.waits, why.wait_count, wait_fields), OPTIONAL, IF_WHY },
	{ "running", ARRAY(profile_call, why.running, why.running_count, running_fields), OPTIONAL,
	  IF_WHY },
	{ "callees", ARRAY(profile_call, why.callees, why.callee_count, callee_fields), OPTIONAL,
	  IF_WHY },
	{ 0 },
};

static bool run_mean(const void *owner, union field_value *value)
{
	const struct run_stats *stats = owner;

	value->amount = number_round((double)stats->sum / (double)stats->samples);
	return true;
}

static const struct field run_stats_fields[] = {
	{ "samples", MEMBER(run_stats, samples), REQUIRED },
	{ "sum", MEMBER(run_stats, sum), REQUIRED },
	{ "mean", COMPUTED(DOUBLE, run_mean) },
	{ "subtracted", MEMBER(run_stats, subtracted) },
	{ "noise", MEMBER(run_stats, noise) },
	{ 0 },
};

const struct field run_fields[] = {
	{ "run", MEMBER(profile_run, index), REQUIRED },
	{ "calls", MEMBER(profile_run, calls), REQUIRED },
	{ "observed", MEMBER(profile_run, unobserved), COMPLEMENT },
	{ "counters", PER_EVENT(profile_run, counters, run_stats_fields), BY_EVENT,
	  SET_IF(run_stats, samples) },
	{ 0 },
};

/* profile/interval.c and profile/runs.c work these out, by the time that each profile covers. */
static const struct field estimate_fields[] = {
	{ "calls_low", MEMBER(profile_estimate, calls_low) },
	{ "calls", MEMBER(profile_estimate, calls), NULLABLE, .column = 20,
	  .title = "estimated_calls" },
	/* In CSV, a lower bound of 0 is none. */
	{ NULL, MEMBER(profile_estimate, calls_low), NULLABLE, .column = 21,
	  .title = "estimated_calls_low" },
	{ "calls_high", MEMBER(profile_estimate, calls_high), NULLABLE, .column = 22,
	  .title = "estimated_calls_high" },
	{ 0 },
};

static bool is_folded(const void *function, union field_value *value)
{
	value->flag = ((const struct profile_function *)function)->folded_count;
	return true;
}

const struct field function_fields[] = {
	{ "name", MEMBER(profile_function, name), REQUIRED | KEY, .column = 3 },
	{ "symbol", MEMBER(profile_function, symbol), OPTIONAL },
	{ "folded_with", ARRAY(profile_function, folded_with, folded_count, NULL), OPTIONAL },
	{ NULL, COMPUTED(BOOL, is_folded), .column = 25, .title = "folded" },
	{ "may_be_alias", MEMBER(profile_function, may_be_alias), OPTIONAL },
	{ "missed_long_call", MEMBER(profile_function, missed_long_call), OPTIONAL },
	{ "module", MEMBER(profile_function, module), NULLABLE | KEY, .column = 4 },
	{ "file", MEMBER(profile_function, file), NULLABLE, .column = 5 },
	{ "line", MEMBER(profile_function, line), NULLABLE, .column = 6 },
	{ "address", MEMBER(profile_function, vaddr), NULLABLE | HEXADECIMAL | KEY, .column = 7 },
	{ "region", MEMBER(profile_function, is_region), OPTIONAL | KEY, .column = 18 },
	{ "span", MEMBER(profile_function, is_span), OPTIONAL | KEY, .column = 33 },
	{ "engine", MEMBER(profile_function, engine), OPTIONAL },
	{ "exit", MEMBER(profile_function, exit), NULLABLE },
	{ "counted_from_ns", MEMBER(profile_function, counted_from_ns), OPTIONAL | WITHIN_EPOCH,
	  KEEP_LATER, ADD },
	{ NULL, NESTED(profile_function, tally, tally_fields), 0, SUBTRACT, ADD },
	{ "observed", MEMBER(profile_function, estimate.unobserved), COMPLEMENT, .column = 19 },
	{ "estimate", NESTED(profile_function, estimate, estimate_fields), OPTIONAL,
	  SET_IF(profile_estimate, unobserved) },
	{ "threads", ARRAY(profile_function, threads, thread_count, thread_fields), OPTIONAL,
	  SUBTRACT, APPEND },
	{ "where", ARRAY(profile_function, conditions.lines, conditions.count, NULL), OPTIONAL },
	{ "filtered", MEMBER(profile_function, filtered), OPTIONAL, SUBTRACT, ADD, .column = 32,
	  SET_IF(profile_function, conditions.count) },
	{ "keyed_by", MEMBER(profile_function, keyed_by), OPTIONAL, .column = 31 },
	{ "keys", ARRAY(profile_function, keys, key_count, key_fields), OPTIONAL, SUBTRACT, ADD,
	  SET_IF(profile_function, keyed_by) },
	{ "slowest", ARRAY(profile_function, slowest, slowest_count, call_fields), 0, KEEP_NEW,
	  APPEND },
	{ "runs", ARRAY(profile_function, runs, run_count, run_fields), OPTIONAL, DROP, APPEND },
	{ "named_as", MEMBER(profile_function, named_as), OPTIONAL },
	{ "globs", ARRAY(profile_function, globs.lines, globs.count, NULL), OPTIONAL },
	{ "inlined_into", ARRAY(profile_function, inlined_into.lines, inlined_into.count, NULL),
	  OPTIONAL },
	{ "part", MEMBER(profile_function, part), OPTIONAL },
	{ "also_in", MEMBER(profile_function, also_in), OPTIONAL },
	{ 0 },
};

static const struct field line_fields[] = {
	{ NULL, MEMBER(profile_line, inlined) },
	{ NULL, MEMBER(profile_line, file) },
	{ 0 },
};

const struct field frame_fields[] = {
	{ "name", MEMBER(profile_frame, name), REQUIRED, .column = 3 },
	{ "module", MEMBER(profile_frame, module), REQUIRED, .column = 4 },
	{ "address", MEMBER(profile_frame, vaddr), NULLABLE | HEXADECIMAL, .column = 5 },
	{ NULL, ARRAY(profile_frame, lines, line_count, line_fields) },
	{ 0 },
};

const struct field task_fields[] = {
	{ "process", MEMBER(profile_task, process_name), NULLABLE, .column = 7 },
	{ "thread", MEMBER(profile_task, thread_name), NULLABLE, .column = 9 },
	{ "pid", MEMBER(profile_task, pid), NULLABLE, .column = 6 },
	{ "tid", MEMBER(profile_task, tid), NULLABLE, .column = 8 },
	{ "cmdline", MEMBER(profile_task, cmdline), OPTIONAL },
	{ 0 },
};

/* Paths name the others by index, so trees are subtracted and merged by profile/tree_sum.c. */
const struct field tree_fields[] = {
	{ "metrics", ARRAY(profile_tree, metrics, metric_count, NULL) },
	{ "frames", ARRAY(profile_tree, frames, frame_count, frame_fields) },
	{ "tasks", ARRAY(profile_tree, tasks, task_count, task_fields) },
	{ "paths", ARRAY(profile_tree, paths, path_count, NULL), REQUIRED },
	{ 0 },
};

static const struct field text_fields[] = {
	{ NULL, MEMBER(profile_text, place), KEY },
	{ NULL, MEMBER(profile_text, text) },
	{ 0 },
};

static const struct field listing_fields[] = {
	{ NULL, MEMBER(profile_listing, file), KEY },
	{ NULL, MEMBER(profile_listing, module), KEY },
	{ NULL, MEMBER(profile_listing, vaddr), KEY },
	{ NULL, ARRAY(profile_listing, texts, text_count, text_fields), 0, KEEP_LATER, ADD },
	{ 0 },
};

static const struct field sampling_fields[] = {
	{ "event", MEMBER(profile_sampling, event), REQUIRED },
	{ "frequency_hz", MEMBER(profile_sampling, frequency_hz) },
	{ "lost", MEMBER(profile_sampling, lost), 0, SUBTRACT, ADD },
	{ "cut", MEMBER(profile_sampling, truncated), 0, SUBTRACT, ADD },
	{ "tree", NESTED(profile_sampling, tree, tree_fields), OPTIONAL, DROP,
	  SET_IF(profile_tree, metric_count) },
	{ "lines", NESTED(profile_sampling, by_address, tree_fields), OPTIONAL, DROP,
	  .write = profile_write_lines },
	{ "listings", ARRAY(profile_sampling, listings, listing_count, listing_fields), OPTIONAL,
	  KEEP_LATER, ADD, .write = profile_write_listings },
	{ 0 },
};

static const struct field target_fields[] = {
	{ "command", ARRAY(profile, command, command_count, NULL) },
	{ "pid", MEMBER(profile, pid), NULLABLE },
	{ "exit_status", MEMBER(profile, exit_status), NULLABLE, SET_IF(profile, has_exit_status) },
	{ "pids", ARRAY(profile, pids, pid_count, NULL), OPTIONAL },
	{ "cgroup", MEMBER(profile, cgroup), OPTIONAL },
	{ "launched", MEMBER(profile, is_launched), OPTIONAL },
	{ "unmeasured_children", MEMBER(profile, unmeasured_children), OPTIONAL, KEEP_LATER, ADD },
	{ "cpu_ns", MEMBER(profile, cpu_ns), OPTIONAL, KEEP_LATER, ADD,
	  SET_IF(profile, has_cpu_ns) },
	{ 0 },
};

const struct field machine_fields[] = {
	{ "kernel", MEMBER(profile_machine, kernel), NULLABLE },
	{ "architecture", MEMBER(profile_machine, architecture), NULLABLE },
	{ "cpu", MEMBER(profile_machine, cpu), NULLABLE },
	{ "cpus", MEMBER(profile_machine, cpu_count), NULLABLE },
	{ 0 },
};

static const struct field module_fields[] = {
	{ "path", MEMBER(profile_module, path), REQUIRED | KEY },
	{ "build_id", MEMBER(profile_module, build_id), NULLABLE | KEY },
	{ 0 },
};

static bool is_measured(const void *event, union field_value *value)
{
	value->flag = !((const struct profile_event *)event)->reason;
	return true;
}

const struct field event_fields[] = {
	{ NULL, MEMBER(profile_event, name) },
	{ "measured", COMPUTED(BOOL, is_measured), REQUIRED },
	{ "reason", MEMBER(profile_event, reason), OPTIONAL },
	{ 0 },
};

/* Their time may be known where the slowdown is not. */
static bool probes_ns(const void *owner, union field_value *value)
{
	const struct profile_overhead *overhead = owner;

	value->count = overhead->probes_ns;
	return overhead->is_known || overhead->probes_ns;
}

static const struct field overhead_fields[] = {
	{ "slowdown", MEMBER(profile_overhead, slowdown), NULLABLE,
	  SET_IF(profile_overhead, is_known) },
	{ "slowdown_at_least", MEMBER(profile_overhead, slowdown_at_least), OPTIONAL },
	{ "probes_ns", MEMBER(profile_overhead, probes_ns), NULLABLE, SUBTRACT, ADD,
	  .compute = probes_ns },
	{ "budget", MEMBER(profile_overhead, budget), NULLABLE },
	{ 0 },
};

static const struct field calibration_fields[] = {
	{ "cost", PER_EVENT(profile_probe_cost, cost, NULL), SIGNED },
	{ "noise", PER_EVENT(profile_probe_cost, noise, NULL), SIGNED },
	{ 0 },
};

static const struct field probe_cost_fields[] = {
	{ "kind", MEMBER(profile_probe_cost, kind), REQUIRED },
	{ "counters", GROUP(profile_probe_cost, calibration_fields), BY_EVENT },
	{ 0 },
};

static const struct field skipped_fields[] = {
	{ "name", MEMBER(profile_skipped, name), REQUIRED | KEY },
	{ "module", MEMBER(profile_skipped, module), NULLABLE },
	{ "reason", MEMBER(profile_skipped, reason), REQUIRED },
	{ 0 },
};

/* The events come before all that is BY_EVENT, since the reader follows this order too. */
const struct field profile_fields[] = {
	{ "final", MEMBER(profile, final), 0, KEEP_LATER, KEEP_LAST, .column = 2 },
	{ "elapsed_ns", MEMBER(profile, elapsed_ns), 0, KEEP_LATER, ADD, .column = 1 },
	{ "raw", MEMBER(profile, raw) },
	{ "stopped", MEMBER(profile, is_stopped), 0, KEEP_LATER, KEEP_LAST },
	{ "resets", MEMBER(profile, resets), 0, KEEP_LATER, ADD },
	{ "counted_from_ns", MEMBER(profile, counted_from_ns), 0, KEEP_LATER, ADD },
	{ "stopped_ns", MEMBER(profile, stopped_ns), 0, SUBTRACT, ADD },
	{ "runs", MEMBER(profile, run_count), OPTIONAL },
	{ "slower_than_ns", MEMBER(profile, slower_than_ns), OPTIONAL },
	{ "target", GROUP(profile, target_fields), 0, SUBTRACT, ADD },
	{ "pmbpf_version", MEMBER(profile, pmbpf_version), NULLABLE },
	{ "machine", NESTED(profile, machine, machine_fields) },
	{ "modules", ARRAY(profile, modules, module_count, module_fields), 0, KEEP_LATER, ADD },
	{ "events", ARRAY(profile, events, event_count, event_fields), BY_NAME | REQUIRED },
	{ "overhead", NESTED(profile, overhead, overhead_fields), 0, SUBTRACT, ADD },
	{ "probe_costs", ARRAY(profile, probe_costs, probe_cost_count, probe_cost_fields) },
	{ "functions", ARRAY(profile, functions, function_count, function_fields), 0, SUBTRACT,
	  ADD },
	{ "skipped", ARRAY(profile, skipped, skipped_count, skipped_fields), 0, KEEP_LATER, ADD },
	{ "call_tree", NESTED(profile, calls, tree_fields), OPTIONAL, DROP,
	  SET_IF(profile_tree, metric_count) },
	{ "sampling", NESTED(profile, sampling, sampling_fields), OPTIONAL, SUBTRACT, ADD,
	  SET_IF(profile_sampling, event) },
	{ "warnings", ARRAY(profile, warnings.lines, warnings.count, NULL), 0, KEEP_NEW, ADD },
	{ 0 },
};

const struct field *profile_functions_field(void)
{
	const struct field *field = profile_fields;

	while (field->fields != function_fields)
		field++;
	return field;
}

void tally_merge(struct tally *whole, const struct tally *part, size_t event_count)
{
	fields_merge(tally_fields, whole, part, event_count);
}

void stats_free(struct stats *stats)
{
	fields_free(stats_fields, stats, 0);
	*stats = (struct stats){ 0 };
}

void tally_free(struct tally *tally, size_t event_count)
{
	fields_free(tally_fields, tally, event_count);
	*tally = (struct tally){ 0 };
}

void profile_call_free(struct profile_call *call)
{
	fields_free(call_fields, call, 0);
	*call = (struct profile_call){ 0 };
}

void profile_tree_free(struct profile_tree *tree)
{
	fields_free(tree_fields, tree, 0);
	*tree = (struct profile_tree){ 0 };
}

void profile_free(struct profile *profile)
{
	fields_free(profile_fields, profile, profile->event_count);
	*profile = (struct profile){ 0 };
}
