/*
 * Calls that are slow for known reasons.
 *
 *   slow kinds        request() sleeps for 60 ms, spins for 30 ms, and is otherwise quick
 *   slow rivals       two threads on one CPU spin for 40 ms each, in rival()
 *   slow tails        relay() and hidden_relay() jump to request(), which spins for 2 ms
 *   slow crowd CALLS  8 threads call touch(); the one named N takes N page faults in each call
 *   slow family       a child calls request() from in_child(), in a program of its own
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "work.h"

#define CROWD 8
#define MS 1000000L

static atomic_int rivals;
static long calls;

OPAQUE long request(long sleep_ms, long spin_ms)
{
	if (sleep_ms)
		usleep(sleep_ms * 1000);
	spin_ns(spin_ms * MS);
	return kept(0);
}

#define CALLER(name, sleep_ms, spin_ms)                                                            \
	OPAQUE long name(void)                                                                     \
	{                                                                                          \
		return kept(request(sleep_ms, spin_ms));                                           \
	}

CALLER(quick, 0, 0)
CALLER(sleeper, 60, 0)
CALLER(spinner, 0, 30)
CALLER(in_child, 0, 1)

OPAQUE long relay(void)
{
	return request(0, 2);
}

OPAQUE long hidden_relay(void)
{
	return request(0, 2);
}

OPAQUE long above_relays(void)
{
	return kept(relay() + hidden_relay());
}

OPAQUE void *rival(void *unused)
{
	for (rivals++; rivals < 2;)
		;
	spin_ns(40 * MS);
	return unused;
}

OPAQUE long touch(long pages)
{
	touch_pages(pages);
	return kept(0);
}

OPAQUE void *member(void *number)
{
	char name[16];

	snprintf(name, sizeof name, "%ld", (long)number);
	prctl(PR_SET_NAME, name);
	for (long i = 0; i < calls; i++)
		touch((long)number);
	return NULL;
}

static void run_threads(void *(*start)(void *), long count)
{
	pthread_t threads[CROWD];

	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, start, (void *)(10 * (i + 1)));
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (!strcmp(mode, "kinds")) {
		for (int i = 0; i < 5; i++)
			quick();
		long before_ns = clock_ns(CLOCK_REALTIME);
		sleeper();
		printf("{\"before_us\": %ld, \"after_us\": %ld}\n", before_ns / 1000,
		       clock_ns(CLOCK_REALTIME) / 1000);
		spinner();
		quick();
	} else if (!strcmp(mode, "rivals")) {
		move_to_cpu(0);
		run_threads(rival, 2);
	} else if (!strcmp(mode, "tails")) {
		above_relays();
	} else if (!strcmp(mode, "crowd") && argc > 2) {
		calls = atol(argv[2]);
		run_threads(member, CROWD);
	} else if (!strcmp(mode, "family")) {
		if (!fork())
			execl(argv[0], argv[0], "child", NULL);
		quick();
		wait(NULL);
	} else if (!strcmp(mode, "child")) {
		in_child();
	} else {
		return 2;
	}
	return 0;
}
