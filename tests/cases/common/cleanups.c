/* Ends 10 of 20 threads inside work(), by pthread_exit or, with -DCANCEL, by cancellation. */
#include <pthread.h>
#include <stdio.h>

#include "case.h"

static long cleaned;

static void clean(void *weight)
{
	cleaned += (long)weight;
}

OPAQUE long work(long leave)
{
	if (leave) {
#ifdef CANCEL
		pthread_cancel(pthread_self());
		pthread_testcancel();
#else
		pthread_exit(NULL);
#endif
	}
	return 1;
}

OPAQUE long inner(long leave)
{
	long result;
	pthread_cleanup_push(clean, (void *)1);
	result = work(leave);
	pthread_cleanup_pop(0);
	return result;
}

static void *outer(void *leave)
{
	pthread_cleanup_push(clean, (void *)100);
	inner((long)leave);
	pthread_cleanup_pop(0);
	return NULL;
}

int main(void)
{
	for (long i = 0; i < 20; i++) {
		pthread_t thread;
		pthread_create(&thread, NULL, outer, (void *)(i & 1));
		pthread_join(thread, NULL);
	}
	printf("%ld\n", cleaned);
	return 0;
}
