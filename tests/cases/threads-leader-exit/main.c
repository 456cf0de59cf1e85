#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "case.h"

static pthread_t leader;

OPAQUE long step(long x)
{
	volatile long v = x;
	return v * 3 + 1;
}

static void *worker(void *out)
{
	for (long i = 0; i < 250; i++)
		*(long *)out += step(i);
	return NULL;
}

static void *manager(void *unused)
{
	pthread_t t[4];
	long part[4] = { 0 }, sum = 0;
	pthread_join(leader, NULL);
	for (int i = 0; i < 4; i++)
		pthread_create(&t[i], NULL, worker, &part[i]);
	for (int i = 0; i < 4; i++) {
		pthread_join(t[i], NULL);
		sum += part[i];
	}
	printf("%ld\n", sum);
	exit(0);
	return unused;
}

int main(void)
{
	pthread_t t;
	leader = pthread_self();
	pthread_create(&t, NULL, manager, NULL);
	pthread_exit(NULL);
}
