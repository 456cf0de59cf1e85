#include "run/turnover.h"

#include <string.h>

#define REMEMBERED_WINDOWS 4
#define MOST_UNWATCHED 0.15
/* The kernel brings a running thread's CPU time up to date only at its ticks. */
#define CLOCK_LAG_NS 4e6

void turnover_end_window(struct turnover *turnover, const int callers[THREAD_GROUPS])
{
	if (turnover->windows++ &&
	    memcmp(turnover->callers, callers, sizeof(turnover->callers)) != 0)
		turnover->changed_in = turnover->windows;
	memcpy(turnover->callers, callers, sizeof(turnover->callers));
}

void turnover_begin_rest(struct turnover *turnover, const struct collector *collector)
{
	members_take_cpu_ns(&turnover->clocks, collector);
	turnover->rest_cpu_ns = 0;
}

static bool callers_are_steady(const struct turnover *turnover)
{
	return turnover->changed_in ? turnover->windows >= turnover->changed_in + REMEMBERED_WINDOWS
				    : turnover->windows > 1;
}

static size_t count_callers(const struct turnover *turnover)
{
	size_t count = 0;

	for (size_t group = 0; group < THREAD_GROUPS; group++)
		count += turnover->callers[group] != 0;
	return count;
}

/* While the same threads call in every window, the others are taken to be busy with other things.
 */
bool turnover_has_other_callers(struct turnover *turnover, const struct collector *collector,
				const struct watched watched[THREAD_GROUPS])
{
	double used_ns = members_take_cpu_ns(&turnover->clocks, collector), watched_ns = 0;
	bool one_has_left = false;

	/* The target has ended, and its clock with it. */
	if (used_ns < 0)
		return turnover->has_other_callers ||
		       (!callers_are_steady(turnover) && count_callers(turnover) > 1);
	turnover->rest_cpu_ns += used_ns;
	for (size_t group = 0; group < THREAD_GROUPS; group++) {
		watched_ns += watched[group].cpu_ns;
		one_has_left |= watched[group].has_left;
	}
	bool others_ran = turnover->rest_cpu_ns > (1 + MOST_UNWATCHED) * watched_ns + CLOCK_LAG_NS;
	turnover->has_other_callers = one_has_left || (others_ran && !callers_are_steady(turnover));
	return turnover->has_other_callers;
}

void turnover_free(struct turnover *turnover)
{
	members_free_clocks(&turnover->clocks);
}
