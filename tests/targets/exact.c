/*
 * usage: exact alone|nested|recursive|crowded|migrating|threaded
 *
 * Makes 20 calls of the functions in loops.S. "crowded" shares the CPU with a busy thread.
 * "threaded" has two threads, of which one sleeps.
 */
#include <pthread.h>
#include <string.h>

#include "work.h"

enum {
	CALLS = 20
};

void loop_1(void), loop_2002(void), loop_200002(void), nested(void), recursive(long depth);
long migrating(pid_t thread, size_t size, const cpu_set_t *cpus);

static void call_loops(void)
{
	loop_1();
	loop_2002();
	loop_200002();
}

/* Wakes often, so that it lands inside calls far shorter than a time slice. */
static void *disturb(void *unused)
{
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	for (;;) {
		usleep(50);
		for (volatile int i = 0; i < 5000; i++)
			;
	}
	return unused;
}

static int run_crowded(void)
{
	pthread_t thread;

	move_to_cpu(0);
	pthread_create(&thread, NULL, disturb, NULL);
	usleep(10000);
	for (int i = 0; i < CALLS; i++)
		call_loops();
	return 0;
}

static int run_migrating(void)
{
	cpu_set_t cpus[2];

	for (int i = 0; i < 2; i++) {
		move_to_cpu(i);
		sched_getaffinity(0, sizeof *cpus, &cpus[i]);
	}
	for (int i = 0; i < CALLS; i++)
		if (migrating(0, sizeof *cpus, &cpus[i % 2]))
			return 1;
	return 0;
}

OPAQUE_STATIC void request(void)
{
	nested();
	usleep(1000);
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (int i = 0; i < CALLS; i++) {
		recursive(5);
		loop_200002();
	}
	return unused;
}

static int run_threaded(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, work, NULL);
	for (int i = 0; i < CALLS; i++)
		request();
	return pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	const char *shape = argc == 2 ? argv[1] : "";

	if (!strcmp(shape, "crowded"))
		return run_crowded();
	if (!strcmp(shape, "migrating"))
		return run_migrating();
	if (!strcmp(shape, "threaded"))
		return run_threaded();
	for (int i = 0; i < CALLS; i++) {
		if (!strcmp(shape, "alone"))
			call_loops();
		else if (!strcmp(shape, "nested"))
			nested();
		else if (!strcmp(shape, "recursive"))
			recursive(5);
		else
			return 2;
	}
	return 0;
}
