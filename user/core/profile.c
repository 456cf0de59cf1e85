#include "core/profile.h"

#include <stdlib.h>
#include <string.h>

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

static void function_free(struct profile_function *function, size_t event_count)
{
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
		function_free(&profile->functions[i], profile->event_count);
	free(profile->functions);
	notes_free(&profile->warnings);
	*profile = (struct profile){ 0 };
}
