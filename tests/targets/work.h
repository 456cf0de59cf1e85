/* Work of a known size, inlined so that it belongs to the function that does it. */
#pragma once

#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "case.h"

#define INLINE static inline __attribute__((always_inline))

INLINE long clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

INLINE void spin_ns(long cpu_ns)
{
	long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
		for (volatile int i = 0; i < 2000; i++)
			;
}

/* Takes exactly `count` page faults. */
INLINE void touch_pages(long count)
{
	long page = getpagesize(), size = count * page;
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, size, MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++)
		((volatile char *)pages)[i * page] = 1;
	munmap(pages, size);
}

/* Moves the thread to the first or the second of the CPUs that the process had when it began. */
INLINE void move_to_cpu(int which)
{
	static cpu_set_t allowed;
	cpu_set_t only;

	if (!CPU_COUNT(&allowed))
		sched_getaffinity(0, sizeof allowed, &allowed);
	CPU_ZERO(&only);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && which-- == 0)
			CPU_SET(cpu, &only);
	if (sched_setaffinity(0, sizeof only, &only))
		abort();
}
