/*
 * usage: workers THREADS CALLS [hop]
 *
 * Each thread calls work(), which spins for 2 ms, sleeps, touches 10 new pages and, with "hop",
 * moves to the other CPU. Prints as JSON what the kernel told the threads, read just inside the
 * function and just outside it: the truth lies between the two.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/resource.h>

#include "work.h"

enum {
	WALL,
	CPU,
	SWITCHES,
	FAULTS,
	EVENTS,
	MAX_THREADS = 64
};

static const char *const names[] = { "wall-ns", "cpu-ns", "context-switches", "page-faults" };
static long inside[EVENTS], outside[EVENTS], calls;
static bool hop;

/* Called with -1 at the start of a span, and with 1 at its end. */
INLINE void account(long *totals, int sign)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	long now[] = { clock_ns(CLOCK_MONOTONIC), clock_ns(CLOCK_THREAD_CPUTIME_ID),
		       usage.ru_nvcsw + usage.ru_nivcsw, usage.ru_minflt + usage.ru_majflt };
	for (int event = 0; event < EVENTS; event++)
		__atomic_fetch_add(&totals[event], sign * now[event], __ATOMIC_RELAXED);
}

OPAQUE void work(long call)
{
	account(inside, -1);
	spin_ns(2000000);
	usleep(1000);
	touch_pages(10);
	if (hop)
		move_to_cpu(call % 2);
	account(inside, 1);
}

static void *run(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (long call = 0; call < calls; call++) {
		account(outside, -1);
		work(call);
		account(outside, 1);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	int count = argc > 2 ? atoi(argv[1]) : 0;

	if (count < 1 || count > MAX_THREADS)
		return 2;
	calls = atol(argv[2]);
	hop = argc > 3;
	if (hop)
		move_to_cpu(1);
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, run, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	for (int event = 0; event < EVENTS; event++)
		printf("%s\"%s\": [%ld, %ld]", event ? ", " : "{", names[event], inside[event],
		       outside[event]);
	puts("}");
	return 0;
}
