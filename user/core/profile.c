#include "core/profile.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/stats.h"

void tally_merge(struct tally *whole, const struct tally *part, size_t event_count)
{
	whole->calls += part->calls;
	whole->returned += part->returned;
	whole->unwound += part->unwound;
	whole->open += part->open;
	whole->lost += part->lost;
	whole->incomplete += part->incomplete;
	whole->left_out += part->left_out;
	if (!part->counters)
		return;
	if (!whole->counters)
		whole->counters = alloc_zeroed(event_count, sizeof(*whole->counters));
	for (size_t i = 0; i < event_count; i++)
		stats_merge(&whole->counters[i], &part->counters[i]);
}

const struct stats *tally_stats(const struct tally *tally, int event)
{
	if (event < 0 || !tally->counters || !tally->counters[event].samples)
		return NULL;
	return &tally->counters[event];
}

struct run_stats run_stats_of(const struct stats *stats)
{
	if (!stats)
		return (struct run_stats){ 0 };
	return (struct run_stats){ stats->samples, stats->sum, stats->subtracted, stats->noise };
}

void tally_free(struct tally *tally, size_t event_count)
{
	for (size_t i = 0; tally->counters && i < event_count; i++)
		stats_free(&tally->counters[i]);
	free(tally->counters);
	*tally = (struct tally){ 0 };
}

int profile_find_measured(const struct profile *profile, const char *event_name)
{
	for (size_t i = 0; i < profile->event_count; i++) {
		if (!profile->events[i].reason && strcmp(profile->events[i].name, event_name) == 0)
			return (int)i;
	}
	return -1;
}

uint64_t profile_counted_ns(const struct profile *profile)
{
	uint64_t start_ns = MAX(profile->interval_start_ns, profile->counted_from_ns);
	uint64_t span_ns = profile->elapsed_ns - MIN(start_ns, profile->elapsed_ns);

	return span_ns - MIN(profile->stopped_ns, span_ns);
}

double profile_delay_share(const struct profile *profile)
{
	return profile->overhead.slowdown / (1 + profile->overhead.slowdown);
}

void profile_call_free(struct profile_call *call)
{
	free(call->thread_name);
	free(call->caller);
	free(call->counters);
	*call = (struct profile_call){ 0 };
}

void profile_function_free(struct profile_function *function, size_t event_count)
{
	for (size_t i = 0; i < function->slowest_count; i++)
		profile_call_free(&function->slowest[i]);
	free(function->slowest);
	for (size_t i = 0; i < function->run_count; i++)
		free(function->runs[i].counters);
	free(function->runs);
	for (size_t i = 0; i < function->thread_count; i++) {
		free(function->threads[i].name);
		tally_free(&function->threads[i].tally, event_count);
	}
	free(function->threads);
	tally_free(&function->tally, event_count);
	free(function->name);
	free(function->symbol);
	free(function->module);
	free(function->file);
	free(function->exit);
	*function = (struct profile_function){ 0 };
}

void profile_tree_free(struct profile_tree *tree)
{
	for (size_t i = 0; i < tree->metric_count; i++)
		free(tree->metrics[i]);
	free(tree->metrics);
	for (size_t i = 0; i < tree->frame_count; i++) {
		free(tree->frames[i].name);
		free(tree->frames[i].module);
	}
	free(tree->frames);
	for (size_t i = 0; i < tree->task_count; i++) {
		free(tree->tasks[i].process_name);
		free(tree->tasks[i].thread_name);
	}
	free(tree->tasks);
	for (size_t i = 0; i < tree->path_count; i++)
		free(tree->paths[i].values);
	free(tree->paths);
	*tree = (struct profile_tree){ 0 };
}

void profile_machine_free(struct profile_machine *machine)
{
	free(machine->kernel);
	free(machine->architecture);
	free(machine->cpu);
	*machine = (struct profile_machine){ 0 };
}

void profile_free(struct profile *profile)
{
	for (size_t i = 0; i < profile->command_count; i++)
		free(profile->command[i]);
	free(profile->command);
	for (size_t i = 0; i < profile->event_count; i++) {
		free(profile->events[i].name);
		free(profile->events[i].reason);
	}
	free(profile->events);
	for (size_t i = 0; i < profile->probe_cost_count; i++) {
		free(profile->probe_costs[i].kind);
		free(profile->probe_costs[i].cost);
		free(profile->probe_costs[i].noise);
	}
	free(profile->probe_costs);
	for (size_t i = 0; i < profile->function_count; i++)
		profile_function_free(&profile->functions[i], profile->event_count);
	free(profile->functions);
	profile_tree_free(&profile->calls);
	free(profile->sampling.event);
	profile_tree_free(&profile->sampling.tree);
	for (size_t i = 0; i < profile->skipped_count; i++) {
		free(profile->skipped[i].name);
		free(profile->skipped[i].module);
		free(profile->skipped[i].reason);
	}
	free(profile->skipped);
	for (size_t i = 0; i < profile->module_count; i++) {
		free(profile->modules[i].path);
		free(profile->modules[i].build_id);
	}
	free(profile->modules);
	free(profile->pids);
	free(profile->cgroup);
	profile_machine_free(&profile->machine);
	free(profile->pmbpf_version);
	notes_free(&profile->warnings);
	*profile = (struct profile){ 0 };
}
