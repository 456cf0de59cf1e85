/*
 * steady SHAPE STEPS CALLS THREADS: each thread calls work(), a chain of that many multiplications.
 * With SHAPE `chained` a call needs the result of the one before; with `apart` it does not, so the
 * CPU overlaps them. Result: the time per call of one thread.
 */
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include "bench.h"

#define MAX_THREADS 64

static long steps, calls;
static bool is_chained;

__attribute__((noinline, weak)) unsigned long work(unsigned long value);

unsigned long work(unsigned long value)
{
	for (long i = 0; i < steps; i++)
		value = value * 6364136223846793005UL + 1;
	return value;
}

static void *call_all(void *unused)
{
	unsigned long value = 0;

	for (long i = 0; is_chained && i < calls; i++)
		value = work(value);
	for (long i = 0; !is_chained && i < calls; i++)
		work((unsigned long)i);
	return unused;
}

int main(int argc, char **argv)
{
	long count = number_argument(argc, argv, 4);
	pthread_t threads[MAX_THREADS];

	is_chained = strcmp(argv[1], "chained") == 0;
	steps = number_argument(argc, argv, 2);
	calls = number_argument(argc, argv, 3);
	bench_begin();
	double start_ns = now_ns();
	for (long i = 0; i < count; i++) {
		if (i == MAX_THREADS || pthread_create(&threads[i], NULL, call_all, NULL))
			abort();
	}
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	bench_end((now_ns() - start_ns) / (double)calls);
	return 0;
}
