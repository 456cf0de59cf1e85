/*
 * Counts what it costs to touch 1,000 fresh pages.
 *
 *     cc -O2 -Iinclude examples/measurement.c build/libpmbpf.a -o measurement && ./measurement
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <pmbpf/measurement.h>

#define PAGES 1000

static void show(const struct pmbpf_measurement *measurement, unsigned event, const char *name)
{
	uint64_t count = pmbpf_measurement_get(measurement, event);

	if (count == PMBPF_UNMEASURED)
		printf("%-16s unmeasured\n", name);
	else
		printf("%-16s %" PRIu64 "%s\n", name, count,
		       pmbpf_measurement_multiplexed(measurement) & event ? " (estimated)" : "");
}

int main(void)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	char *memory = malloc(PAGES * page_size);

	if (!memory)
		return EXIT_FAILURE;

	struct pmbpf_measurement *measurement = pmbpf_measurement_new(
		PMBPF_CPU_CYCLES | PMBPF_PAGE_FAULTS | PMBPF_CONTEXT_SWITCHES);

	pmbpf_measurement_start(measurement);
	for (size_t page = 0; page < PAGES; page++)
		((volatile char *)memory)[page * page_size] = 1;
	pmbpf_measurement_stop(measurement);

	show(measurement, PMBPF_CPU_CYCLES, "cycles");
	show(measurement, PMBPF_PAGE_FAULTS, "page faults");
	show(measurement, PMBPF_CONTEXT_SWITCHES, "context switches");
	pmbpf_measurement_free(measurement);
	free(memory);
	return EXIT_SUCCESS;
}
