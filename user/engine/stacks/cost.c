#include "engine/stacks/cost.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/perf.h"
#include "core/system.h"

#define SAMPLES 7
#define PERIOD 500000 /* nanoseconds, or cycles */
#define PATIENCE_NS (50 * NS_PER_MS)
#define RING_BYTES ((size_t)128 * 1024)

static int compare_gaps(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static double median_ns(uint64_t *gaps_ns, size_t count)
{
	size_t middle = count / 2;

	qsort(gaps_ns, count, sizeof(*gaps_ns), compare_gaps);
	return count ? (double)gaps_ns[middle] : 0;
}

/* The ring's head moves with each sample, which then lies between the clock's last three readings.
 */
static double median_gap_ns(const volatile struct perf_event_mmap_page *control)
{
	uint64_t gaps_ns[SAMPLES], earlier_ns = monotonic_ns(), last_ns = earlier_ns;
	uint64_t deadline_ns = last_ns + PATIENCE_NS, head = control->data_head;
	size_t count = 0;

	while (count < SAMPLES && last_ns < deadline_ns) {
		uint64_t new_head = control->data_head, now_ns = monotonic_ns();

		if (new_head != head)
			gaps_ns[count++] = now_ns - earlier_ns;
		head = new_head;
		earlier_ns = last_ns;
		last_ns = now_ns;
	}
	return median_ns(gaps_ns, count);
}

/* Asking twice changes nothing, which shows the cost of the asking. */
static double median_restart_ns(int fd)
{
	uint64_t gaps_ns[SAMPLES];

	for (size_t i = 0; i < SAMPLES; i++) {
		uint64_t start_ns = monotonic_ns();

		ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
		uint64_t middle_ns = monotonic_ns();

		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
		uint64_t asking_ns = monotonic_ns() - middle_ns, all_ns = middle_ns - start_ns;

		gaps_ns[i] = all_ns > asking_ns ? all_ns - asking_ns : 0;
	}
	return median_ns(gaps_ns, SAMPLES);
}

struct sample_cost sample_cost_measure(const struct perf_event_attr *event)
{
	struct perf_event_attr own = *event;
	size_t size = (size_t)sysconf(_SC_PAGESIZE) + RING_BYTES;
	struct sample_cost cost = { 0 };

	own.freq = 0;
	own.sample_period = PERIOD;
	int fd = perf_open(&own, 0, -1, -1, 0);

	if (fd < 0)
		return cost;
	/* The kernel overwrites a ring that is mapped read-only, so it needs no reader. */
	void *ring = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	if (ring != MAP_FAILED) {
		cost.sample_ns = median_gap_ns(ring);
		cost.switch_ns = median_restart_ns(fd);
		munmap(ring, size);
	}
	close(fd);
	return cost;
}
