#include "profile/runs.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "profile/counterpart.h"

/* Moves the items of one array to the end of another, however that one was allocated. */
#define MOVE_ALL(to, to_count, from, from_count)                                                   \
	do {                                                                                       \
		(to) = joined((to), (to_count), (from), (from_count), sizeof(*(to)));              \
		(to_count) += (from_count);                                                        \
		(from_count) = 0;                                                                  \
	} while (0)

static void *joined(void *first, size_t first_count, const void *second, size_t second_count,
		    size_t size)
{
	if (!second_count)
		return first;

	char *items = alloc_zeroed(first_count + second_count, size);

	if (first_count)
		memcpy(items, first, first_count * size);
	memcpy(items + first_count * size, second, second_count * size);
	free(first);
	return items;
}

static double blend(double whole, double part, double share_of_part)
{
	return whole + (part - whole) * share_of_part;
}

static void record_run(struct profile_function *function, uint32_t index, size_t event_count)
{
	struct profile_run *run = ARRAY_APPEND(function->runs, function->run_count);

	run->index = index;
	run->calls = function->tally.calls;
	run->unobserved = function->estimate.unobserved;
	run->counters = alloc_zeroed(event_count, sizeof(*run->counters));
	for (size_t i = 0; i < event_count; i++)
		run->counters[i] = run_stats_of(tally_stats(&function->tally, (int)i));
}

static int compare_longest_first(const void *left, const void *right)
{
	uint64_t a = ((const struct profile_call *)left)->counters[0];
	uint64_t b = ((const struct profile_call *)right)->counters[0];

	return (a < b) - (a > b);
}

static void merge_slowest(struct profile_function *whole, struct profile_function *part)
{
	if (!part->slowest_count)
		return;
	MOVE_ALL(whole->slowest, whole->slowest_count, part->slowest, part->slowest_count);
	qsort(whole->slowest, whole->slowest_count, sizeof(*whole->slowest), compare_longest_first);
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

static void merge_functions(struct profile *whole, struct profile *run, double share)
{
	size_t *counterparts = counterpart_functions(run, whole), fresh = 0;

	for (size_t i = 0; i < run->function_count; i++) {
		struct profile_function *part = &run->functions[i];

		if (counterparts[i] == NO_COUNTERPART) {
			run->functions[fresh++] = *part;
			continue;
		}

		struct profile_function *function = &whole->functions[counterparts[i]];

		function->estimate = merged_estimate(function, part, share);
		tally_merge(&function->tally, &part->tally, whole->event_count);
		MOVE_ALL(function->threads, function->thread_count, part->threads,
			 part->thread_count);
		*ARRAY_APPEND(function->runs, function->run_count) = part->runs[--part->run_count];
		merge_slowest(function, part);
		profile_function_free(part, run->event_count);
	}
	run->function_count = fresh;
	MOVE_ALL(whole->functions, whole->function_count, run->functions, run->function_count);
	free(counterparts);
}

static void add_tree(struct tree_builder *builder, const struct profile_tree *part)
{
	struct profile_tree *tree = builder->tree;
	uint32_t *paths = counterpart_paths(part, builder, false);

	for (size_t metric = 0; metric < tree->metric_count; metric++) {
		int own = tree_find_metric(part, tree->metrics[metric]);

		for (size_t i = 0; i < part->path_count; i++)
			tree->paths[paths[i]].values[metric] += part->paths[i].values[own];
	}
	free(paths);
}

static void merge_trees(struct profile_tree *whole, const struct profile_tree *part)
{
	const char **shared = alloc_zeroed(whole->metric_count, sizeof(*shared));
	struct profile_tree merged = { 0 };
	struct tree_builder builder;
	size_t count = 0;

	for (size_t i = 0; i < whole->metric_count; i++) {
		if (tree_find_metric(part, whole->metrics[i]) >= 0)
			shared[count++] = whole->metrics[i];
	}
	if (count) {
		tree_builder_open(&builder, &merged, shared, count);
		add_tree(&builder, whole);
		add_tree(&builder, part);
		tree_builder_close(&builder);
	}
	free(shared);
	profile_tree_free(whole);
	*whole = merged;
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

static bool lists_module(const struct profile *profile, const struct profile_module *module)
{
	for (size_t i = 0; i < profile->module_count; i++) {
		const struct profile_module *listed = &profile->modules[i];

		if (strcmp(listed->path, module->path) == 0 &&
		    strcmp(listed->build_id ? listed->build_id : "",
			   module->build_id ? module->build_id : "") == 0)
			return true;
	}
	return false;
}

static bool lists_skipped(const struct profile *profile, const struct profile_skipped *skipped)
{
	for (size_t i = 0; i < profile->skipped_count; i++) {
		if (strcmp(profile->skipped[i].name, skipped->name) == 0)
			return true;
	}
	return false;
}

static void merge_lists(struct profile *whole, struct profile *run)
{
	for (size_t i = 0; i < run->module_count; i++) {
		size_t one = 1;

		if (lists_module(whole, &run->modules[i]))
			continue;
		MOVE_ALL(whole->modules, whole->module_count, &run->modules[i], one);
		run->modules[i] = (struct profile_module){ 0 };
	}
	for (size_t i = 0; i < run->skipped_count; i++) {
		size_t one = 1;

		if (lists_skipped(whole, &run->skipped[i]))
			continue;
		MOVE_ALL(whole->skipped, whole->skipped_count, &run->skipped[i], one);
		run->skipped[i] = (struct profile_skipped){ 0 };
	}
	for (size_t i = 0; i < run->warnings.count; i++)
		notes_add(&whole->warnings, "%s", run->warnings.lines[i]);
}

static void merge_header(struct profile *whole, const struct profile *run, double share)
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
	whole->overhead.is_known &= run->overhead.is_known;
	whole->overhead.probes_ns += run->overhead.probes_ns;
	whole->overhead.slowdown = whole->overhead.is_known && delay < 1 ? delay / (1 - delay) : 0;
	whole->sampling.lost += run->sampling.lost;
	whole->sampling.cut += run->sampling.cut;
	whole->final = run->final;
	whole->is_stopped = run->is_stopped;
	whole->elapsed_ns += run->elapsed_ns;
	whole->resets += run->resets;
	whole->counted_from_ns += run->counted_from_ns;
	whole->stopped_ns += run->stopped_ns;
}

void profile_add_run(struct profile *whole, struct profile *run)
{
	for (size_t i = 0; i < run->function_count; i++)
		record_run(&run->functions[i], whole->run_count, run->event_count);
	if (whole->run_count == 0) {
		*whole = *run;
		*run = (struct profile){ 0 };
	} else {
		double run_ns = (double)profile_counted_ns(run);
		double share = run_ns / MAX(run_ns + (double)profile_counted_ns(whole), 1);

		merge_functions(whole, run, share);
		merge_trees(&whole->calls, &run->calls);
		merge_trees(&whole->sampling.tree, &run->sampling.tree);
		merge_calibrations(whole, run);
		merge_lists(whole, run);
		merge_header(whole, run, share);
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
		for (size_t j = 0; j < function->run_count; j++)
			function->runs[j].index += whole->run_count;
	}
	more->run_count = MAX(more->run_count, 1);
	if (!whole->run_count) {
		*whole = *more;
		*more = (struct profile){ 0 };
		return NULL;
	}
	for (size_t i = 0; i < more->function_count; i++)
		*ARRAY_APPEND(whole->functions, whole->function_count) = more->functions[i];
	more->function_count = 0;
	if (!whole->warnings.count && more->warnings.count)
		notes_add(&whole->warnings, "%s", more->warnings.lines[0]);
	merge_header(whole, more, 0);
	whole->run_count += more->run_count;
	return NULL;
}
