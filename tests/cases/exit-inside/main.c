#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "case.h"

static sem_t waiting;

OPAQUE void *wait_forever(void *unused)
{
	sem_post(&waiting);
	pause();
	return unused;
}

OPAQUE long quit(int status)
{
	puts("leaving");
	exit(status);
}

OPAQUE long finish(void)
{
	return kept(quit(7));
}

int main(void)
{
	pthread_t thread;
	sem_init(&waiting, 0, 0);
	pthread_create(&thread, NULL, wait_forever, NULL);
	sem_wait(&waiting);
	return finish();
}
