#include "engine/sample/cost.h"

#include <stdlib.h>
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
	qsort(gaps_ns, count, sizeof(*gaps_ns), compare_gaps);
	size_t middle = count / 2;

	return count ? (double)gaps_ns[middle] : 0;
}

double sample_cost_ns(const struct perf_event_attr *event)
{
	struct perf_event_attr own = *event;
	size_t size = (size_t)sysconf(_SC_PAGESIZE) + RING_BYTES;
	double cost_ns = 0;

	own.freq = 0;
	own.sample_period = PERIOD;
	int fd = perf_open(&own, 0, -1, -1, 0);

	if (fd < 0)
		return 0;
	/* The kernel overwrites a ring that is mapped read-only, so it needs no reader. */
	void *ring = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	if (ring != MAP_FAILED) {
		cost_ns = median_gap_ns(ring);
		munmap(ring, size);
	}
	close(fd);
	return cost_ns;
}
