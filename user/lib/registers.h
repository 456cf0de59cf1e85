/* The counters that user mode can read, on each architecture. */
#pragma once

#include <stdint.h>

#ifdef __aarch64__

/* In perf_event_attr.config1. The sysctl kernel.perf_user_access must agree. */
#define ASK_FOR_USER_ACCESS 2ULL

static inline uint64_t read_time_stamp(void)
{
	uint64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}

/* The register's number is part of the instruction. */
#define COUNTER(number)                                                                            \
	case number:                                                                               \
		__asm__ volatile("mrs %0, pmevcntr" #number "_el0" : "=r"(value));                 \
		break;
#define TEN_COUNTERS(tens)                                                                         \
	COUNTER(tens##0)                                                                           \
	COUNTER(tens##1)                                                                           \
	COUNTER(tens##2)                                                                           \
	COUNTER(tens##3)                                                                           \
	COUNTER(tens##4)                                                                           \
	COUNTER(tens##5)                                                                           \
	COUNTER(tens##6)                                                                           \
	COUNTER(tens##7)                                                                           \
	COUNTER(tens##8)                                                                           \
	COUNTER(tens##9)

static inline uint64_t read_hardware_counter(uint32_t number)
{
	uint64_t value;

	switch (number) {
		TEN_COUNTERS()
		TEN_COUNTERS(1)
		TEN_COUNTERS(2)
		COUNTER(30)
	case 32: /* pmicntr_el0, which older assemblers do not know */
		__asm__ volatile("mrs %0, s3_3_c9_c4_0" : "=r"(value));
		break;
	default:
		__asm__ volatile("mrs %0, pmccntr_el0" : "=r"(value));
	}
	return value;
}

#else

#define ASK_FOR_USER_ACCESS 0ULL

static inline uint64_t read_time_stamp(void)
{
	return __builtin_ia32_rdtsc();
}

static inline uint64_t read_hardware_counter(uint32_t number)
{
	uint32_t low, high;

	__asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(number));
	return (uint64_t)high << 32 | low;
}

#endif
