/* The events that are measured, and what calibration found, as a profile states them. */
#include "engine/uprobe/state.h"

#include <math.h>

#include "core/alloc.h"

/*
 * Calibration's loop keeps the probes' code in the caches, the TLB and the branch predictors. In a
 * program that evicts it between calls, they cost up to as much again. That is allowed for once,
 * since the probes inside a call warm each other up.
 */
void calibration_set_noise(const struct calibration *calibration, size_t slot, struct stats *stats)
{
	double subtracted = (double)stats->subtracted / (double)stats->samples;

	stats->cold_noise = fmin(subtracted, calibration->most_inside[slot]);
	stats->noise = calibration->relative_noise[slot] * subtracted + stats->cold_noise;
}

static void describe_cost(const struct uprobes *uprobes, struct profile *profile, char *kind,
			  const double *by_slot, const double *noise_by_slot)
{
	const struct event_list *list = uprobes->options.events;
	struct profile_probe_cost *cost =
		ARRAY_APPEND(profile->probe_costs, profile->probe_cost_count);

	cost->kind = kind;
	cost->cost = alloc_zeroed(list->count, sizeof(double));
	cost->noise = alloc_zeroed(list->count, sizeof(double));
	for (size_t i = 0; i < list->count; i++) {
		if (list->events[i].reason)
			continue;
		cost->cost[i] = by_slot[list->events[i].slot];
		cost->noise[i] = noise_by_slot[list->events[i].slot];
	}
}

static void describe_call(const struct uprobes *uprobes, struct profile *profile,
			  enum probe_kind entry, enum probe_kind exit)
{
	static const char *const names[] = { "emulated", "stepped", "uretprobe" };

	describe_cost(uprobes, profile, alloc_printf("%s+%s", names[entry], names[exit]),
		      uprobes->calibration.call[entry][exit],
		      uprobes->calibration.noise[entry][exit]);
}

void calibration_describe(const struct uprobes *uprobes, struct profile *profile)
{
	const struct event_list *list = uprobes->options.events;

	profile->raw = uprobes->options.raw;
	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->events[i];
		struct profile_event *described =
			ARRAY_APPEND(profile->events, profile->event_count);
		uint32_t failed_on =
			event->reason ? 0 : uprobes->control->counter_failed_on[event->slot];

		described->name = alloc_string(event->name);
		described->reason =
			failed_on
				? alloc_printf("CPU %u had no counter for it: the CPU came online "
					       "during the run, or the counter was taken away",
					       failed_on - 1)
				: alloc_string(event->reason);
	}
	for (int entry = 0; !profile->raw && entry < ENTRY_KINDS; entry++) {
		describe_call(uprobes, profile, entry, PROBE_URETPROBE);
		describe_call(uprobes, profile, entry, RETURN_KIND);
	}
	if (!profile->raw && uprobes->has_regions)
		describe_cost(uprobes, profile, alloc_string("region"), uprobes->calibration.region,
			      uprobes->calibration.region_noise);
}
