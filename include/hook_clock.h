/* The counter that the hook takes wall time from. */
#pragma once

#include "hook_memory.h"

static inline __u64 hook_ticks(void)
{
#ifdef __x86_64__
	__u64 low, high;

	__asm__ volatile("rdtsc" : "=a"(low), "=d"(high) : : "memory");
	return high << 32 | low;
#else
	__u64 ticks;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
	return ticks;
#endif
}

static inline __u64 hook_ns_of(const struct hook_settings *settings, __u64 ticks)
{
	return (__u64)((unsigned __int128)ticks * settings->ns_per_tick >> HOOK_NS_SHIFT);
}
