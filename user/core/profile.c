#include "core/profile.h"

#include <string.h>
#include <sys/param.h>

const struct stats *tally_stats(const struct tally *tally, int event)
{
	if (event < 0 || !tally->counters || !tally->counters[event].samples)
		return NULL;
	return &tally->counters[event];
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

uint64_t profile_function_counted_ns(const struct profile *profile,
				     const struct profile_function *function)
{
	uint64_t start_ns = MIN(function->counted_from_ns, profile->elapsed_ns);

	return MIN(profile_counted_ns(profile), profile->elapsed_ns - start_ns);
}

double profile_delay_share(const struct profile *profile)
{
	double slowdown = profile->overhead.slowdown + profile->overhead.slowdown_at_least;

	return slowdown / (1 + slowdown);
}

void profile_set_delay_share(struct profile_overhead *overhead, double share, bool is_known)
{
	double slowdown = share < 1 ? share / (1 - share) : 0;

	overhead->is_known = is_known && share < 1;
	overhead->slowdown = is_known ? slowdown : 0;
	overhead->slowdown_at_least = is_known ? 0 : slowdown;
}
