/* Opening perf events, for the command and the library alike. perf_refusal.h explains a refusal. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#define PERF_DEVICES "/sys/bus/event_source/devices"
#define PERF_MAX_KINDS 8

/* Roughly what it adds to a context switch that the thread has events, even disabled ones. */
#define PERF_SWITCH_NS 400

/*
 * perf_event_open(), with close-on-exec. Returns the descriptor, or a negative errno. It sets the
 * attribute's `size`, and an event that leaves out the hypervisor leaves out guests too.
 *
 * On a CPU with several kinds of core, a generic hardware event finds the right PMU only if it is
 * for one `cpu`. One that follows a thread counts on one kind alone: open one for each.
 */
int perf_open(const struct perf_event_attr *attribute, int pid, int cpu, int leader_fd,
	      unsigned long flags);

/* The PMUs that each serve one kind of core. An x86 CPU with one kind lists none. */
struct perf_kinds {
	size_t count;
	uint32_t types[PERF_MAX_KINDS];
};

struct perf_kinds perf_kinds_find(void);
