#include "profile/runs.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/profile_fields.h"
#include "core/stats.h"
#include "profile/decode.h"
#include "profile/run_trees.h"
#include "profile/tree_sum.h"

static double blend(double whole, double part, double share_of_part)
{
	return whole + (part - whole) * share_of_part;
}

static struct profile_run run_of(const struct profile_function *function, const struct tally *tally,
				 uint32_t index, size_t event_count)
{
	struct profile_run run = { index, tally->calls, function->estimate.unobserved,
				   alloc_zeroed(event_count, sizeof(*run.counters)) };

	for (size_t i = 0; i < event_count; i++)
		run.counters[i] = run_stats_of(tally_stats(tally, (int)i));
	return run;
}

static void record_run(struct profile_function *function, uint32_t index, size_t event_count)
{
	*ARRAY_APPEND(function->runs, function->run_count) =
		run_of(function, &function->tally, index, event_count);
	for (size_t i = 0; i < function->key_count; i++) {
		struct profile_key *key = &function->keys[i];

		*ARRAY_APPEND(key->runs, key->run_count) =
			run_of(function, &key->tally, index, event_count);
	}
}

static void renumber_runs(struct profile_function *function, uint32_t first)
{
	for (size_t i = 0; i < function->run_count; i++)
		function->runs[i].index += first;
	for (size_t i = 0; i < function->key_count; i++) {
		for (size_t j = 0; j < function->keys[i].run_count; j++)
			function->keys[i].runs[j].index += first;
	}
}

static int compare_longest_first(const void *left, const void *right)
{
	uint64_t a = ((const struct profile_call *)left)->counters[0];
	uint64_t b = ((const struct profile_call *)right)->counters[0];

	return (a < b) - (a > b);
}

static struct profile_estimate estimate_of(const struct profile_function *function)
{
	double calls = (double)function->tally.calls;

	if (function->estimate.unobserved > 0)
		return function->estimate;
	return (struct profile_estimate){ 0, calls, calls, calls };
}

static struct profile_estimate merged_estimate(const struct profile_function *whole,
					       const struct profile_function *part, double share)
{
	struct profile_estimate a = estimate_of(whole), b = estimate_of(part);
	bool is_unknown = (a.unobserved > 0 && a.calls == 0) || (b.unobserved > 0 && b.calls == 0);
	bool is_unbounded =
		(a.unobserved > 0 && a.calls_high == 0) || (b.unobserved > 0 && b.calls_high == 0);

	if (a.unobserved == 0 && b.unobserved == 0)
		return (struct profile_estimate){ 0 };
	return (struct profile_estimate){
		.unobserved = blend(a.unobserved, b.unobserved, share),
		.calls = is_unknown ? 0 : a.calls + b.calls,
		.calls_low = a.calls_low + b.calls_low,
		.calls_high = is_unbounded ? 0 : a.calls_high + b.calls_high,
	};
}

static double share_of_time(uint64_t whole_ns, uint64_t part_ns)
{
	return (double)part_ns / MAX((double)part_ns + (double)whole_ns, 1);
}

static void merge_estimates(struct profile *whole, const struct profile *run)
{
	void **same = field_match(profile_functions_field(), run, whole, run->event_count);

	for (size_t i = 0; i < run->function_count; i++) {
		struct profile_function *function = same[i], *part = &run->functions[i];

		if (!function)
			continue;

		double share = share_of_time(profile_function_counted_ns(whole, function),
					     profile_function_counted_ns(run, part));

		function->estimate = merged_estimate(function, part, share);
	}
	free(same);
}

/* What adds up over runs is how long after its profile's start each function was added. */
static void move_starts(struct profile *profile, uint64_t from_ns, uint64_t to_ns)
{
	for (size_t i = 0; i < profile->function_count; i++) {
		uint64_t *start_ns = &profile->functions[i].counted_from_ns;

		*start_ns = *start_ns > from_ns ? *start_ns - from_ns + to_ns : 0;
	}
}

static void sort_slowest(struct profile_function *function)
{
	if (function->slowest_count)
		qsort(function->slowest, function->slowest_count, sizeof(*function->slowest),
		      compare_longest_first);
	while (function->slowest_count > DECODE_MAX_SLOWEST)
		profile_call_free(&function->slowest[--function->slowest_count]);
}

static void merge_calibrations(struct profile *whole, const struct profile *run)
{
	double share = 1.0 / (whole->run_count + 1);

	for (size_t i = 0; i < MIN(whole->probe_cost_count, run->probe_cost_count); i++) {
		struct profile_probe_cost *mean = &whole->probe_costs[i];
		const struct profile_probe_cost *part = &run->probe_costs[i];

		for (size_t j = 0; j < whole->event_count; j++) {
			mean->cost[j] = blend(mean->cost[j], part->cost[j], share);
			mean->noise[j] = blend(mean->noise[j], part->noise[j], share);
		}
	}
}

/* By the rows' rules, after what those cannot say. `share` is the run's of the time. */
static void merge(struct profile *whole, const struct profile *run, double share)
{
	double delay = blend(profile_delay_share(whole), profile_delay_share(run), share);

	for (size_t i = 0; i < whole->event_count; i++) {
		if (!whole->events[i].reason)
			whole->events[i].reason = alloc_string(run->events[i].reason);
	}
	if (whole->exit_status == 0) {
		whole->has_exit_status = run->has_exit_status;
		whole->exit_status = run->exit_status;
	}
	profile_set_delay_share(&whole->overhead, delay,
				whole->overhead.is_known && run->overhead.is_known);
	fields_merge(profile_fields, whole, run, whole->event_count);
}

void profile_add_run(struct profile *whole, struct profile *run)
{
	for (size_t i = 0; i < run->function_count; i++)
		record_run(&run->functions[i], whole->run_count, run->event_count);
	if (whole->run_count == 0) {
		*whole = *run;
		*run = (struct profile){ 0 };
	} else {
		merge_estimates(whole, run);
		tree_merge(&whole->calls, &run->calls);
		tree_merge(&whole->sampling.tree, &run->sampling.tree);
		tree_merge(&whole->sampling.by_address, &run->sampling.by_address);
		merge_calibrations(whole, run);
		move_starts(whole, whole->counted_from_ns, 0);
		move_starts(run, run->counted_from_ns, 0);
		merge(whole, run,
		      share_of_time(profile_counted_ns(whole), profile_counted_ns(run)));
		move_starts(whole, 0, whole->counted_from_ns);
		for (size_t i = 0; i < whole->function_count; i++)
			sort_slowest(&whole->functions[i]);
		for (size_t i = 0; i < whole->sampling.listing_count; i++)
			ADDRESS_SORT(whole->sampling.listings[i].texts,
				     whole->sampling.listings[i].text_count);
		profile_free(run);
	}
	whole->run_count++;
}

static bool are_different(const char *a, const char *b)
{
	return a && b && strcmp(a, b) != 0;
}

static const char *find_difference(const struct profile *a, const struct profile *b)
{
	bool have_same_events = a->event_count == b->event_count && a->raw == b->raw;

	for (size_t i = 0; have_same_events && i < a->event_count; i++)
		have_same_events = !are_different(a->events[i].name, b->events[i].name);
	if (!have_same_events)
		return "they were measured with different options";
	if (are_different(a->machine.cpu, b->machine.cpu) ||
	    are_different(a->machine.kernel, b->machine.kernel))
		return "they are from different machines";
	for (size_t i = 0; i < MIN(a->module_count, b->module_count); i++) {
		if (are_different(a->modules[i].build_id, b->modules[i].build_id) &&
		    (i == 0 || !are_different(a->modules[i].path, b->modules[i].path)))
			return "they are of different builds";
	}
	return (uint64_t)a->run_count + b->run_count >= INT_MAX ? "there are too many" : NULL;
}

const char *profile_append_runs(struct profile *whole, struct profile *more)
{
	const char *difference = whole->run_count ? find_difference(whole, more) : NULL;

	if (difference)
		return difference;
	for (size_t i = 0; i < more->function_count; i++) {
		struct profile_function *function = &more->functions[i];

		if (!function->run_count && more->run_count <= 1)
			record_run(function, 0, more->event_count);
		renumber_runs(function, whole->run_count);
	}
	more->run_count = MAX(more->run_count, 1);
	run_trees_append(whole, more);
	if (!whole->run_count) {
		*whole = *more;
		*more = (struct profile){ 0 };
		return NULL;
	}
	for (size_t i = 0; i < more->function_count; i++)
		*ARRAY_APPEND(whole->functions, whole->function_count) = more->functions[i];
	more->function_count = 0;

	/* A comparison needs no lists, and a file of many runs would make them long. */
	struct profile header = *more;

	header.module_count = header.skipped_count = header.sampling.listing_count = 0;
	header.warnings.count = !whole->warnings.count && more->warnings.count;
	merge(whole, &header, 0);
	whole->run_count += more->run_count;
	return NULL;
}
