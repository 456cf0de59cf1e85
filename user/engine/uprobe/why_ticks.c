#include "engine/uprobe/why_ticks.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/perf.h"
#include "core/system.h"
#include "engine/stacks/cost.h"

/* Primes, so as not to keep step with what a program does every millisecond. */
#define MOST_HZ 997
#define LEAST_HZ 97
/* Of each CPU's time, whoever runs there: as a rule, and where short calls need more samples. */
#define USUAL_SHARE 0.005
#define MOST_SHARE 0.015
#define SAMPLES_PER_CALL 10
#define SHARE_OF_LIMIT 0.2

static uint64_t choose_period_ns(double cost_ns, double limit, uint64_t shortest_ns)
{
	uint64_t period_ns = MIN((uint64_t)(cost_ns / USUAL_SHARE), shortest_ns / SAMPLES_PER_CALL);

	period_ns = MIN(MAX(period_ns, (uint64_t)(cost_ns / MOST_SHARE)), NS_PER_SECOND / LEAST_HZ);
	if (limit)
		period_ns = MAX(period_ns, (uint64_t)(cost_ns / (SHARE_OF_LIMIT * limit)));
	return MAX(period_ns, NS_PER_SECOND / MOST_HZ);
}

int ticks_open(struct ticks *ticks, int program_fd, size_t cpu_count, double limit,
	       uint64_t shortest_ns)
{
	struct perf_event_attr event = { .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .exclude_idle = 1 };
	double cost_ns = sample_cost_measure(&event).sample_ns;

	ticks->cost_ns = (uint64_t)cost_ns;
	event.sample_period = ticks->period_ns = choose_period_ns(cost_ns, limit, shortest_ns);
	event.disabled = 1;
	log_debug("a timer's interrupt costs %.0f ns, so calls are sampled %.0f times a second",
		  cost_ns, 1e9 / (double)ticks->period_ns);
	for (size_t cpu = 0; cpu < cpu_count; cpu++) {
		int fd = perf_open(&event, -1, (int)cpu, -1, 0);

		/* That CPU is offline. */
		if (fd == -ENODEV)
			continue;
		if (fd < 0)
			return fd;
		*ARRAY_APPEND(ticks->fds, ticks->count) = fd;
		if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd))
			return -errno;
	}
	return 0;
}

void ticks_switch(struct ticks *ticks, bool on)
{
	for (size_t i = 0; on != ticks->is_on && i < ticks->count; i++)
		ioctl(ticks->fds[i], on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	ticks->is_on = on;
}

void ticks_close(struct ticks *ticks)
{
	for (size_t i = 0; i < ticks->count; i++)
		close(ticks->fds[i]);
	free(ticks->fds);
	*ticks = (struct ticks){ 0 };
}
