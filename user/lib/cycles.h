/* A thread's cycle counter for the regions: one event for each kind of core, read in user mode. */
#pragma once

#include "lib/perf.h"

#define CLOCK_FAILED UINT64_MAX

struct instant {
	uint64_t ticks;
	/* Two instants agree in this if no cycle between them was missed. Or CLOCK_FAILED. */
	uint64_t idle_ns;
};

struct cycles {
	struct perf_event_mmap_page *only;                  /* if there is one kind */
	struct perf_event_mmap_page *pages[PERF_MAX_KINDS]; /* all NULL if it is not open */
};

/* For the calling thread. Returns 0, perf_open()'s error, or -ENODATA if user mode cannot read. */
int cycles_open(struct cycles *cycles);
void cycles_close(struct cycles *cycles);

struct instant cycles_read_all(const struct cycles *cycles);

/* The same at less cost, and with no call; it fails unless there is `only` one kind. */
static inline __attribute__((always_inline)) struct instant
cycles_read_only(const struct cycles *cycles)
{
	struct perf_reading reading;

	if (__builtin_expect(!cycles->only || !perf_read_page(cycles->only, false, &reading), 0))
		return (struct instant){ 0, CLOCK_FAILED };
	return (struct instant){ reading.count, reading.enabled_ns - reading.running_ns };
}
