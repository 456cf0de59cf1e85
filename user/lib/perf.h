/* One perf event of the calling thread, read without a system call where the kernel allows it. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/perf.h"
#include "lib/registers.h"

struct perf_reading {
	uint64_t count;
	uint64_t enabled_ns, running_ns; /* they part while the event is off the hardware */
};

/* How many kinds of core there are: at least one. Each counts only what runs on it. */
size_t perf_kind_count(void);

/* These count from now on, and return the descriptor or a negative errno. */
int perf_open_hardware(size_t kind, enum perf_hw_id id, int leader_fd, bool is_pinned);
int perf_open_software(enum perf_sw_ids id);

/* NULL unless the event can be read through its mapping. A forked child does not inherit it. */
struct perf_event_mmap_page *perf_map(int fd);
void perf_unmap(struct perf_event_mmap_page *page);

/* The time since the kernel last wrote the mapping's two. */
static inline uint64_t perf_page_age_ns(const volatile struct perf_event_mmap_page *page)
{
	uint64_t ticks = read_time_stamp(), multiplier = page->time_mult;
	unsigned shift = page->time_shift;

	if (page->cap_user_time_short)
		ticks = page->time_cycles + ((ticks - page->time_cycles) & page->time_mask);
	return page->time_offset + (uint64_t)((unsigned __int128)ticks * multiplier >> shift);
}

/*
 * False while the event is off the hardware. The difference of the two times is always exact; the
 * times themselves are brought up to date only if `wants_times`, and if the kernel says how.
 */
static inline bool perf_read_page(const volatile struct perf_event_mmap_page *page,
				  bool wants_times, struct perf_reading *reading)
{
	uint32_t sequence;

	do {
		sequence = page->lock;
		uint32_t index = page->index;
		if (!index || !page->cap_user_rdpmc)
			return false;

		unsigned unused_bits = 64 - page->pmc_width;
		int64_t value = (int64_t)(read_hardware_counter(index - 1) << unused_bits);
		uint64_t age_ns = wants_times && page->cap_user_time ? perf_page_age_ns(page) : 0;

		reading->count = (uint64_t)page->offset + (uint64_t)(value >> unused_bits);
		reading->enabled_ns = page->time_enabled + age_ns;
		reading->running_ns = page->time_running + age_ns;
	} while (page->lock != sequence);
	return true;
}
