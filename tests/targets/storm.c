/*
 * storm ROUNDS CALLS [MS]: in each round, 8 new threads call tick() that often each, while sleepers
 * keep waking to preempt them. They start MS apart, or else at once.
 */
#include <pthread.h>
#include <stdlib.h>

#include "work.h"

#define CALLERS 8
#define SLEEPERS 2

OPAQUE long tick(long x)
{
	return kept(x) + 1;
}

static void *call(void *calls)
{
	for (long i = 0; i < *(long *)calls; i++)
		tick(i);
	return NULL;
}

static void *doze(void *unused)
{
	while (usleep(200) == 0)
		;
	return unused;
}

int main(int argc, char **argv)
{
	long rounds = argc > 2 ? atol(argv[1]) : 0, calls = argc > 2 ? atol(argv[2]) : 0;
	long apart_ms = argc > 3 ? atol(argv[3]) : 0;
	pthread_t threads[CALLERS];

	for (int i = 0; i < SLEEPERS; i++)
		pthread_create(&threads[0], NULL, doze, NULL);
	while (rounds--) {
		for (int i = 0; i < CALLERS; i++) {
			pthread_create(&threads[i], NULL, call, &calls);
			if (apart_ms)
				usleep(apart_ms * 1000);
		}
		for (int i = 0; i < CALLERS; i++)
			pthread_join(threads[i], NULL);
	}
	return 0;
}
