/*
 * churn THREADS MILLISECONDS: for each line of input, starts that many threads, one after another
 * and spread over that time. Each calls serve() 100 times, and ends. Result: the threads so far.
 */
#include <pthread.h>
#include <unistd.h>

#include "bench.h"

#define CALLS 100

__attribute__((noinline)) long serve(long request)
{
	if (request == 0)
		usleep(10);
	__asm__ volatile("" : "+r"(request));
	return request + 1;
}

static void *work(void *unused)
{
	for (long i = 0; i < CALLS; i++)
		serve(i);
	return unused;
}

int main(int argc, char **argv)
{
	long threads = number_argument(argc, argv, 1), total = 0;
	double gap_ns = (double)number_argument(argc, argv, 2) * 1e6 / (double)threads;

	bench_begin();
	while (!feof(stdin)) {
		double start_ns = now_ns();

		for (long i = 1; i <= threads; i++, total++) {
			pthread_t thread;

			if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL))
				return 1;

			double early_ns = start_ns + (double)i * gap_ns - now_ns();

			if (early_ns > 0)
				usleep((useconds_t)(early_ns / 1e3));
		}
		bench_end((double)total);
	}
	return 0;
}
