/*
 * resident THREADS AT_ONCE CALLS: each thread calls work() that often, and so many of them live at
 * a time. Result: the most bytes that the process has had resident.
 */
#include <pthread.h>
#include <sys/resource.h>

#include "bench.h"

static pthread_barrier_t all_have_called;
static long calls;

__attribute__((noinline)) long work(long value)
{
	__asm__ volatile("");
	return value * value + 1;
}

static void *call(void *unused)
{
	for (long i = 0; i < calls; i++)
		work(i);
	pthread_barrier_wait(&all_have_called);
	return unused;
}

int main(int argc, char **argv)
{
	long threads = number_argument(argc, argv, 1), at_once = number_argument(argc, argv, 2);
	pthread_t *live = calloc((size_t)at_once, sizeof(*live));
	struct rusage usage;

	calls = number_argument(argc, argv, 3);
	pthread_barrier_init(&all_have_called, NULL, (unsigned)at_once);
	bench_begin();
	for (long done = 0; live && done < threads; done += at_once) {
		for (long i = 0; i < at_once; i++) {
			if (pthread_create(&live[i], NULL, call, NULL))
				abort();
		}
		for (long i = 0; i < at_once; i++)
			pthread_join(live[i], NULL);
	}
	getrusage(RUSAGE_SELF, &usage);
	bench_end((double)usage.ru_maxrss * 1024);
	free(live);
	return 0;
}
