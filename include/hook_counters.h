/* Reading a thread's own perf counter without a system call, as perf_event_open(2) describes. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#define COUNTER_READ_ATTEMPTS 16

#ifdef __x86_64__

static inline __u64 counter_register(__u32 number)
{
	__u64 low, high;

	__asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(number) : "memory");
	return high << 32 | low;
}

#else

/* The number is part of the instruction. A table takes as many instructions for each. */
static inline __u64 counter_register(__u32 number)
{
	const __u64 last = 32;
	__u64 value;

	__asm__ volatile(
		"adr %0, 1f\n"
		"add %0, %0, %1, lsl #3\n"
		"br %0\n"
		"1: .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,"
		"25,26,27,28,29,30\n"
		"mrs %0, pmevcntr\\n\\()_el0\n"
		"b 2f\n"
		".endr\n"
		"mrs %0, pmccntr_el0\n"
		"b 2f\n"
		"mrs %0, s3_3_c9_c4_0\n" /* pmicntr_el0 */
		"b 2f\n"
		"2:"
		: "=&r"(value)
		: "r"(number < last ? number : last)
		: "memory");
	return value;
}

#endif

/* False if the event is not on this CPU's counters just now. */
static inline bool counter_read(const volatile struct perf_event_mmap_page *page, __u64 *count)
{
	for (int attempt = 0; attempt < COUNTER_READ_ATTEMPTS; attempt++) {
		__u32 lock = page->lock, index = page->index;

		if (!index || !page->cap_user_rdpmc)
			return false;
		__u32 unused_bits = (64 - page->pmc_width) % 64;

		*count =
			(__u64)page->offset +
			(__u64)((__s64)(counter_register(index - 1) << unused_bits) >> unused_bits);
		if (page->lock == lock)
			return true;
	}
	return false;
}
