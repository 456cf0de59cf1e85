/* Where a measurement's events come from, for one thread. Event i is bit i of the public mask. */
#pragma once

#include <sys/types.h>

#include "lib/perf.h"
#include "pmbpf/measurement.h"

#define EVENT_COUNT PMBPF_NUM_MEASURABLE_EVENTS
#define HARDWARE_EVENT_COUNT 7
/* A group counts all together or not at all, and few CPUs have more than four counters free. */
#define MAX_GROUP_SIZE 4

struct group {
	unsigned size;
	unsigned events[MAX_GROUP_SIZE];
	int fds[MAX_GROUP_SIZE]; /* the leader's comes first */
	struct perf_event_mmap_page *pages[MAX_GROUP_SIZE];
};

/* The hardware events on one kind of core. */
struct bank {
	struct group groups[HARDWARE_EVENT_COUNT];
	unsigned group_count;
};

struct sources {
	unsigned events; /* those that could be opened, on every kind of core */
	pid_t pid;
	size_t bank_count;
	struct bank banks[PERF_MAX_KINDS];
	struct group migrations;
	uint64_t migration_count, switches_at_migration_count;
};

void sources_open(struct sources *sources, unsigned events);
/*
 * Only the thread that opened them may read. These return the events whose readings they have set.
 * From a start to a stop, `running_ns` gains at least as much as `enabled_ns` if nothing was
 * missed.
 */
unsigned sources_read_hardware(const struct sources *sources, bool is_stop,
			       struct perf_reading *readings);
unsigned sources_read_software(struct sources *sources, struct perf_reading *readings);
void sources_close(struct sources *sources);
