/* One perf counter for each event on each CPU, or the reason why there is none. */
#pragma once

#include "engine/event_list.h"

struct counters {
	int *fds; /* cpu_count for each counter; -1 for a CPU that is offline */
	size_t count, cpu_count;
	size_t slot_count;
};

/* Gives each event its slot or its reason, and drops a fallback that is not needed. */
void counters_open(struct event_list *list, struct counters *counters);
void counters_close(struct counters *counters);

/* Why the event cannot be measured here, allocated; NULL if it can. */
char *counters_try(const char *name);

/* Whether the CPU has a performance monitoring unit that the kernel drives. */
bool counters_have_pmu(void);
