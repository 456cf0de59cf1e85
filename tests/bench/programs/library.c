/* Times the library beside the bare reads that it cannot do without. Prints "NAME NS" lines. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <pmbpf/cycle_counter.h>
#include <pmbpf/measurement.h>

#include "lib/perf.h"

#define BATCHES 801
#define KEPT static __attribute__((noinline))

static struct pmbpf_measurement *measurement;
static struct perf_event_mmap_page *cycles;
static int leader_fd = -1;

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

KEPT void regions(long count)
{
	while (count--) {
		CYCLE_COUNTER_TIC(empty);
		CYCLE_COUNTER_TOC(empty);
	}
}

KEPT void clock_reads(long count)
{
	uint32_t index = cycles ? cycles->index : 0;

	for (count *= 2; count--;) {
		uint64_t ticks = index ? read_hardware_counter(index - 1) : read_time_stamp();

		__asm__ volatile("" : : "r"(ticks));
	}
}

KEPT void starts_and_stops(long count)
{
	while (count--) {
		pmbpf_measurement_start(measurement);
		pmbpf_measurement_stop(measurement);
	}
}

KEPT void group_reads(long count)
{
	uint64_t values[PMBPF_NUM_MEASURABLE_EVENTS + 1];

	for (count *= 2; count--;) {
		if (read(leader_fd, values, sizeof(values)) <= 0)
			exit(1);
	}
}

static int compare(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

/* In turns, so that a slow spell hits both alike. Prints each one's median. */
static void race(void (*ours)(long), void (*bare)(long), long count)
{
	double times_ns[2][BATCHES];

	for (int batch = 0; batch < 2 * BATCHES; batch++) {
		double start_ns = now_ns();

		(batch % 2 ? bare : ours)(count);
		times_ns[batch % 2][batch / 2] = (now_ns() - start_ns) / (double)count;
	}
	for (int i = 0; i < 2; i++) {
		qsort(times_ns[i], BATCHES, sizeof(double), compare);
		printf("%s %f\n", i ? "bare" : "library", times_ns[i][BATCHES / 2]);
	}
}

static int open_event(int bit)
{
	static const uint64_t software[] = { PERF_COUNT_SW_PAGE_FAULTS,
					     PERF_COUNT_SW_PAGE_FAULTS_MAJ,
					     PERF_COUNT_SW_CONTEXT_SWITCHES,
					     PERF_COUNT_SW_CPU_MIGRATIONS };
	bool is_hardware = 1U << bit < PMBPF_PAGE_FAULTS;
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = is_hardware ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
		.config = is_hardware ? (uint64_t)bit
				      : software[bit - __builtin_ctz(PMBPF_PAGE_FAULTS)],
		.config1 = is_hardware * ASK_FOR_USER_ACCESS,
		.read_format = PERF_FORMAT_GROUP,
		.exclude_kernel = is_hardware,
	};

	return (int)syscall(SYS_perf_event_open, &attributes, 0, -1, leader_fd, 0);
}

int main(int argc, char **argv)
{
	if (argc == 1) {
		int fd = open_event(0);
		void *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);

		cycles = page == MAP_FAILED ? NULL : page;
		race(regions, clock_reads, 5000);
		display_cycle_counters();
		return 0;
	}
	measurement = pmbpf_measurement_new(strtoul(argv[1], NULL, 0));
	for (int bit = 0; bit < PMBPF_NUM_MEASURABLE_EVENTS; bit++) {
		int fd = pmbpf_measurement_events(measurement) >> bit & 1 ? open_event(bit) : -1;

		leader_fd = leader_fd < 0 ? fd : leader_fd;
	}
	race(starts_and_stops, group_reads, 200);
	return 0;
}
