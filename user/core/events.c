#include "core/events.h"

#include <linux/perf_event.h>
#include <strings.h>

#include "core/alloc.h"
#include "maps.h"

static const struct event_kind kinds[] = {
	{ "wall-ns", NULL, EVENT_TIME, SLOT_WALL, "time from entry to exit" },
	{ "cpu-ns", NULL, EVENT_TIME, SLOT_CPU, "time on a CPU" },
	{ "off-cpu-ns", NULL, EVENT_TIME, SLOT_OFF_CPU, "time blocked, in a run queue or parked" },
	{ "cycles", "cpu-cycles", EVENT_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "core clock cycles" },
	{ "instructions", NULL, EVENT_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS,
	  "retired instructions" },
	{ "cache-references", NULL, EVENT_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES,
	  "accesses to, usually, the last cache level" },
	{ "cache-misses", NULL, EVENT_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, "misses there" },
	{ "branch-instructions", "branches", EVENT_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
	  "retired branches" },
	{ "branch-misses", NULL, EVENT_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES,
	  "mispredicted branches" },
	{ "bus-cycles", NULL, EVENT_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, "bus clock cycles" },
	{ "page-faults", "faults", EVENT_TASK, TASK_FAULTS, "minor and major page faults" },
	{ "major-faults", NULL, EVENT_TASK, TASK_MAJOR_FAULTS, "page faults that needed I/O" },
	{ "context-switches", "cs", EVENT_TASK, TASK_SWITCHES, "times taken off a CPU" },
	{ "cpu-migrations", "migrations", EVENT_TASK, TASK_MIGRATIONS, "moves to another CPU" },
	{ "tsc", "msr/tsc/", EVENT_TSC, 0, "time-stamp counter ticks while on a CPU" },
};

const struct event_kind *event_kinds(size_t *count)
{
	*count = ARRAY_SIZE(kinds);
	return kinds;
}

const struct event_kind *event_kind_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strcasecmp(name, kinds[i].name) == 0 ||
		    (kinds[i].alias && strcasecmp(name, kinds[i].alias) == 0))
			return &kinds[i];
	}
	return NULL;
}
