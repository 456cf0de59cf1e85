/* Uses <pmbpf/measurement.h> as its argument says, and prints what it counted as JSON. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <pmbpf/measurement.h>

#include "spin.h"

#define RIVALS 12

static struct pmbpf_measurement *watch;

static void touch(size_t pages)
{
	size_t size = pages * getpagesize();
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += getpagesize())
		((volatile char *)memory)[at] = 1;
	munmap(memory, size);
}

static void report(void)
{
	static const char *const names[PMBPF_NUM_MEASURABLE_EVENTS] = {
		"cycles", "instructions", "references", "misses",   "branches",   "mispredicted",
		"bus",    "faults",       "major",      "switches", "migrations",
	};

	printf("{\"events\":%u,\"multiplexed\":%u,\"coverage\":%f", pmbpf_measurement_events(watch),
	       pmbpf_measurement_multiplexed(watch),
	       pmbpf_measurement_coverage(watch, PMBPF_INSTRUCTIONS));
	for (int i = 0; i < PMBPF_NUM_MEASURABLE_EVENTS; i++) {
		uint64_t count = pmbpf_measurement_get(watch, 1U << i);

		if (count == UINT64_MAX)
			printf(",\"%s\":null", names[i]);
		else
			printf(",\"%s\":%" PRIu64, names[i], count);
	}
	puts("}");
	fflush(stdout);
}

static void *count_pages(void *pages)
{
	pmbpf_measurement_start(watch);
	touch((size_t)pages);
	pmbpf_measurement_stop(watch);
	return NULL;
}

static void *touch_pages(void *pages)
{
	touch((size_t)pages);
	return NULL;
}

static void *stop(void *unused)
{
	pmbpf_measurement_stop(watch);
	return unused;
}

static void in_thread(void *(*work)(void *), size_t pages)
{
	pthread_t thread;

	pthread_create(&thread, NULL, work, (void *)pages);
	pthread_join(thread, NULL);
}

static void pages(void)
{
	count_pages((void *)1000);
}

static void pairs(void)
{
	touch(500);
	count_pages((void *)600);
	touch(500);
	pmbpf_measurement_stop(watch);
	pmbpf_measurement_start(watch);
	touch(400);
	pmbpf_measurement_start(watch);
	pmbpf_measurement_stop(watch);
	touch(500);
}

static void reset(void)
{
	count_pages((void *)500);
	pmbpf_measurement_start(watch);
	touch(500);
	pmbpf_measurement_reset(watch);
	touch(1000);
	pmbpf_measurement_stop(watch);
}

static void idle(void)
{
	touch(500);
	usleep(1000);
}

static void naps(void)
{
	pmbpf_measurement_start(watch);
	for (int i = 0; i < 20; i++)
		usleep(2000);
	pmbpf_measurement_stop(watch);
}

static void hops(void)
{
	cpu_set_t allowed, one;
	int cpus[2], count = 0;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE && count < 2; cpu++) {
		if (CPU_ISSET(cpu, &allowed))
			cpus[count++] = cpu;
	}
	for (int hop = 0; count == 2 && hop <= 10; hop++) {
		CPU_ZERO(&one);
		CPU_SET(cpus[hop % 2], &one);
		sched_setaffinity(0, sizeof(one), &one);
		pmbpf_measurement_start(watch);
	}
	pmbpf_measurement_stop(watch);
}

static void neighbour(void)
{
	pmbpf_measurement_start(watch);
	in_thread(touch_pages, 1000);
	pmbpf_measurement_stop(watch);
}

static void handed_over(void)
{
	count_pages((void *)600);
	in_thread(count_pages, 400);
}

static void torn(void)
{
	pmbpf_measurement_start(watch);
	in_thread(stop, 0);
}

static void loop(void)
{
	spin(100000);
	pmbpf_measurement_start(watch);
	spin(1000000);
	pmbpf_measurement_stop(watch);
	spin(100000);
}

static void forked(void)
{
	int status;

	if (fork()) {
		wait(&status);
		exit(status != 0);
	}
	pages();
	loop();
}

static void crowded(void)
{
	struct pmbpf_measurement *rivals[RIVALS];

	for (int i = 0; i < RIVALS; i++)
		rivals[i] = pmbpf_measurement_new(PMBPF_INSTRUCTIONS);
	pmbpf_measurement_start(watch);
	spin(200000000);
	pmbpf_measurement_stop(watch);
	for (int i = 0; i < RIVALS; i++)
		pmbpf_measurement_free(rivals[i]);
}

static bool takes_nonsense(void)
{
	pmbpf_measurement_start(NULL);
	pmbpf_measurement_stop(NULL);
	pmbpf_measurement_reset(NULL);
	pmbpf_measurement_free(NULL);
	return pmbpf_measurement_get(NULL, PMBPF_PAGE_FAULTS) == PMBPF_UNMEASURED &&
	       pmbpf_measurement_get(watch, 0) == PMBPF_UNMEASURED &&
	       pmbpf_measurement_get(watch, PMBPF_ALL) == PMBPF_UNMEASURED &&
	       pmbpf_measurement_get(watch, PMBPF_ALL + 1) == PMBPF_UNMEASURED;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "pages", pages },   { "pairs", pairs },         { "reset", reset },
		{ "idle", idle },     { "naps", naps },           { "hops", hops },
		{ "torn", torn },     { "neighbour", neighbour }, { "loop", loop },
		{ "forked", forked }, { "crowded", crowded },     { "handed-over", handed_over },
	};
	unsigned events = argc > 2 ? strtoul(argv[2], NULL, 0) : PMBPF_ALL;

	errno = EDOM;
	watch = pmbpf_measurement_new(events);
	if (!pmbpf_can_measure_something() || !takes_nonsense() || errno != EDOM)
		return 1;
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) == 0) {
			modes[i].run();
			report();
			pmbpf_measurement_free(watch);
			return 0;
		}
	}
	return 2;
}
