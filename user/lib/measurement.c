#include "pmbpf/measurement.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "lib/sources.h"

struct pmbpf_measurement {
	unsigned asked;
	unsigned missed; /* events of which some stretch since the last reset is unknown */
	bool is_running;
	uint64_t thread; /* whose sources these are */
	struct sources sources;
	struct perf_reading started[EVENT_COUNT], stopped[EVENT_COUNT], sums[EVENT_COUNT];
};

/* Unlike a thread's id, this is never reused, and takes no system call. 0 until it is needed. */
static _Thread_local uint64_t this_thread;

static void forget_thread(void)
{
	this_thread = 0;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_thread);
}

static void open_for_this_thread(struct pmbpf_measurement *measurement)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	static _Atomic uint64_t thread_count;

	pthread_once(&once, watch_forks);
	if (!this_thread)
		this_thread = ++thread_count;
	measurement->thread = this_thread;
	sources_open(&measurement->sources, measurement->asked);
}

struct pmbpf_measurement *pmbpf_measurement_new(unsigned events)
{
	int saved_errno = errno;
	struct pmbpf_measurement *measurement = calloc(1, sizeof(*measurement));

	if (measurement) {
		measurement->asked = events & PMBPF_ALL;
		open_for_this_thread(measurement);
		/* A dry run takes the page faults that the library itself would cause. */
		pmbpf_measurement_start(measurement);
		pmbpf_measurement_stop(measurement);
		pmbpf_measurement_reset(measurement);
	}
	errno = saved_errno;
	return measurement;
}

void pmbpf_measurement_free(struct pmbpf_measurement *measurement)
{
	int saved_errno = errno;

	if (measurement)
		sources_close(&measurement->sources);
	free(measurement);
	errno = saved_errno;
}

void pmbpf_measurement_start(struct pmbpf_measurement *measurement)
{
	int saved_errno = errno;

	if (!measurement || measurement->is_running)
		return;
	if (measurement->thread != this_thread) {
		measurement->missed |= ~measurement->sources.events;
		sources_close(&measurement->sources);
		open_for_this_thread(measurement);
	}
	measurement->is_running = true;
	/* The hardware comes last here and first at the stop, so it sees least of this code. */
	unsigned events = sources_read_software(&measurement->sources, measurement->started);
	events |= sources_read_hardware(&measurement->sources, false, measurement->started);
	measurement->missed |= ~events;
	errno = saved_errno;
}

/* A mapping's times may lag behind those that a system call gave. Their difference does not. */
static void add_stretch(struct perf_reading *sum, const struct perf_reading *from,
			const struct perf_reading *to)
{
	int64_t idle_ns = (int64_t)((to->enabled_ns - to->running_ns) -
				    (from->enabled_ns - from->running_ns));
	uint64_t running_ns =
		to->running_ns > from->running_ns ? to->running_ns - from->running_ns : 0;

	sum->count += to->count - from->count;
	sum->running_ns += running_ns;
	sum->enabled_ns += running_ns + (idle_ns > 0 ? (uint64_t)idle_ns : 0);
}

void pmbpf_measurement_stop(struct pmbpf_measurement *measurement)
{
	int saved_errno = errno;
	unsigned events = 0;

	if (!measurement || !measurement->is_running)
		return;
	if (measurement->thread == this_thread) {
		events = sources_read_hardware(&measurement->sources, true, measurement->stopped);
		events |= sources_read_software(&measurement->sources, measurement->stopped);
	}
	measurement->is_running = false;
	measurement->missed |= ~events;
	for (; events; events &= events - 1) {
		int event = __builtin_ctz(events);

		add_stretch(&measurement->sums[event], &measurement->started[event],
			    &measurement->stopped[event]);
	}
	errno = saved_errno;
}

void pmbpf_measurement_reset(struct pmbpf_measurement *measurement)
{
	if (!measurement)
		return;
	memset(measurement->sums, 0, sizeof(measurement->sums));
	measurement->missed = 0;
	if (measurement->is_running) {
		measurement->is_running = false;
		pmbpf_measurement_start(measurement);
	}
}

unsigned pmbpf_measurement_events(const struct pmbpf_measurement *measurement)
{
	return measurement ? measurement->sources.events : 0;
}

/* NULL unless `event` is one event, with nothing missed. */
static const struct perf_reading *sum_of(const struct pmbpf_measurement *measurement,
					 unsigned event)
{
	if (event & (event - 1) || !(event & pmbpf_measurement_events(measurement)) ||
	    event & measurement->missed)
		return NULL;
	return &measurement->sums[__builtin_ctz(event)];
}

uint64_t pmbpf_measurement_get(const struct pmbpf_measurement *measurement, unsigned event)
{
	const struct perf_reading *sum = sum_of(measurement, event);

	if (sum && sum->running_ns == sum->enabled_ns)
		return sum->count;
	if (!sum || !sum->running_ns)
		return PMBPF_UNMEASURED;
	return (uint64_t)((unsigned __int128)sum->count * sum->enabled_ns / sum->running_ns);
}

double pmbpf_measurement_coverage(const struct pmbpf_measurement *measurement, unsigned event)
{
	const struct perf_reading *sum = sum_of(measurement, event);

	if (!sum)
		return 0;
	return sum->enabled_ns ? (double)sum->running_ns / (double)sum->enabled_ns : 1;
}

unsigned pmbpf_measurement_multiplexed(const struct pmbpf_measurement *measurement)
{
	unsigned events = 0;

	for (unsigned event = 1; event & PMBPF_ALL; event <<= 1) {
		const struct perf_reading *sum = sum_of(measurement, event);

		if (sum && sum->running_ns != sum->enabled_ns)
			events |= event;
	}
	return events;
}

bool pmbpf_can_measure_something(void)
{
	int saved_errno = errno;
	struct sources sources;

	sources_open(&sources, PMBPF_ALL);
	sources_close(&sources);
	errno = saved_errno;
	return sources.events != 0;
}
