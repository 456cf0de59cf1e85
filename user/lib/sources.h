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

struct sources {
	unsigned events; /* those that could be opened */
	pid_t pid;
	struct group hardware[HARDWARE_EVENT_COUNT];
	unsigned group_count;
	struct group migrations;
	uint64_t migration_count, switches_at_migration_count;
};

void sources_open(struct sources *sources, unsigned events);
/* Only the thread that opened them may read. Returns the events whose readings it has set. */
unsigned sources_read_hardware(const struct sources *sources, struct perf_reading *readings);
unsigned sources_read_software(struct sources *sources, struct perf_reading *readings);
void sources_close(struct sources *sources);
