/*
 * pauses THREADS: has SQLite loaded, and that many threads that call it every 0.2 ms. Each line of
 * input gets a result: the longest that one of them has been late since the line before.
 */
#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <unistd.h>

#include "bench.h"

static atomic_long longest_ns;

static void *tick(void *unused)
{
	for (double last_ns = now_ns();;) {
		usleep(200);
		sqlite3_libversion_number();
		long gap_ns = (long)(now_ns() - last_ns);

		last_ns += (double)gap_ns;
		for (long seen = longest_ns;
		     gap_ns > seen && !atomic_compare_exchange_weak(&longest_ns, &seen, gap_ns);)
			continue;
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	for (long i = number_argument(argc, argv, 1); i > 0; i--) {
		if (pthread_create(&thread, NULL, tick, NULL))
			abort();
	}
	bench_begin();
	while (!feof(stdin)) {
		usleep(2000);
		bench_end((double)atomic_exchange(&longest_ns, 0));
	}
	return 0;
}
