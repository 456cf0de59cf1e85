/*
 * paces MODE [THREADS [STEPS]]: each thread calls hot(), which takes STEPS steps, and now and then
 * cold(). Any line on standard input is answered with "ok"; "swap" makes the threads call spare()
 * in place of hot(), or back. At "end" or the input's end, it prints its own counts as JSON.
 *
 * flat    calls as fast as it can
 * paced   makes 100 calls every 3 ms, by the clock, and sleeps between
 * bursts  makes 20,000 calls, sleeps for 7 ms, and so on
 * tail    is like flat, but also has relay() end in a tail call to hot()
 * churn   is like flat, but starts a new thread for every 20,000 calls
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "work.h"

#define MAX_THREADS 64
#define BATCH 100
#define COLD_EVERY_NS 20000000

struct worker {
	pthread_t thread;
	long hot, spare, cold, relay, wrong;
	long cold_at_ns;
};

static const char *mode;
static long steps;
static atomic_bool is_swapped, must_end;

/* A chain of multiplications keeps its speed when another thread shares the core. */
INLINE unsigned long stir(unsigned long value)
{
	for (long i = 0; i < steps; i++) {
		value = value * value + 1;
		__asm__ volatile("" : "+r"(value));
	}
	return value;
}

OPAQUE unsigned long hot(unsigned long value)
{
	return stir(value);
}

OPAQUE unsigned long spare(unsigned long value)
{
	return stir(value) + 1;
}

OPAQUE unsigned long cold(unsigned long value)
{
	return stir(value) + 2;
}

OPAQUE unsigned long relay(unsigned long value)
{
	return hot(value + 1);
}

static bool mode_is(const char *name)
{
	return strcmp(mode, name) == 0;
}

static void call_batch(struct worker *worker)
{
	unsigned long expected = stir(1);
	bool swapped = is_swapped;

	for (int i = 0; i < BATCH; i++)
		worker->wrong += (swapped ? spare(1) - 1 : hot(1)) != expected;
	*(swapped ? &worker->spare : &worker->hot) += BATCH;
	if (clock_ns(CLOCK_MONOTONIC) < worker->cold_at_ns)
		return;
	worker->cold_at_ns = clock_ns(CLOCK_MONOTONIC) + COLD_EVERY_NS;
	worker->wrong += cold(1) - 2 != expected;
	worker->cold++;
	if (!mode_is("tail"))
		return;
	worker->wrong += relay(0) != expected;
	worker->relay++;
	worker->hot++;
}

static void sleep_until(long at_ns)
{
	struct timespec at = { at_ns / 1000000000, at_ns % 1000000000 };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &at, NULL);
}

static void *call_and_end(void *worker)
{
	for (int i = 0; i < 20000 / BATCH && !must_end; i++)
		call_batch(worker);
	return NULL;
}

static void *work(void *worker)
{
	bool is_paced = mode_is("paced"), has_bursts = mode_is("bursts"), churns = mode_is("churn");
	long start_ns = clock_ns(CLOCK_MONOTONIC);
	pthread_t helper;

	for (long batches = 1; !must_end; batches++) {
		if (churns && !pthread_create(&helper, NULL, call_and_end, worker))
			pthread_join(helper, NULL);
		call_batch(worker);
		if (is_paced)
			sleep_until(start_ns + batches * 3000000);
		if (has_bursts && batches % 200 == 0)
			sleep_until(clock_ns(CLOCK_MONOTONIC) + 7000000);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static struct {
		_Alignas(128) struct worker worker;
	} all[MAX_THREADS];
	long threads = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	long start_ns = clock_ns(CLOCK_MONOTONIC);
	struct worker sum = { 0 };
	char line[64];

	if (argc < 2 || threads > MAX_THREADS)
		return 2;
	mode = argv[1];
	steps = argc > 3 ? strtol(argv[3], NULL, 10) : 100;
	for (long i = 0; i < threads; i++)
		pthread_create(&all[i].worker.thread, NULL, work, &all[i].worker);
	while (fgets(line, sizeof(line), stdin) && strcmp(line, "end\n") != 0) {
		if (strcmp(line, "swap\n") == 0)
			is_swapped = !is_swapped;
		puts("ok");
		fflush(stdout);
	}
	must_end = true;
	for (long i = 0; i < threads; i++) {
		const struct worker *worker = &all[i].worker;

		pthread_join(worker->thread, NULL);
		sum.hot += worker->hot;
		sum.spare += worker->spare;
		sum.cold += worker->cold;
		sum.relay += worker->relay;
		sum.wrong += worker->wrong;
	}
	printf("{\"hot\": %ld, \"spare\": %ld, \"cold\": %ld, \"relay\": %ld, \"wrong\": %ld, "
	       "\"elapsed_ns\": %ld}\n",
	       sum.hot, sum.spare, sum.cold, sum.relay, sum.wrong,
	       clock_ns(CLOCK_MONOTONIC) - start_ns);
	return 0;
}
