/*
 * Does the steps in its arguments on the CPU of tests/mock/pmu.h, and prints the stopwatch as JSON:
 *
 *   0:N, 1:N   a millisecond on that kind of core, in which every event counts N
 *   crowd:K    others take the counters of kind K
 *   slip:K     the thread moves to kind K in the middle of the next reading
 *   start, stop, tic, toc
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pmbpf/cycle_counter.h>
#include <pmbpf/measurement.h>

#include "../mock/pmu.h"

static void step(struct pmbpf_measurement *watch, const char *word)
{
	const char *colon = strchr(word, ':');
	int number = colon ? (int)strtol(colon + 1, NULL, 10) : 0;

	if (strcmp(word, "start") == 0) {
		pmbpf_measurement_start(watch);
	} else if (strcmp(word, "stop") == 0) {
		pmbpf_measurement_stop(watch);
	} else if (strcmp(word, "tic") == 0) {
		CYCLE_COUNTER_TIC(trip);
	} else if (strcmp(word, "toc") == 0) {
		CYCLE_COUNTER_TOC(trip);
	} else if (*word == 'c') {
		mock_crowd(number);
	} else if (*word == 's') {
		mock_move_in_read(number);
	} else {
		mock_run(*word - '0', 1000000, number);
	}
}

int main(int argc, char **argv)
{
	struct pmbpf_measurement *watch = pmbpf_measurement_new(PMBPF_ALL);

	for (int i = 1; i < argc; i++)
		step(watch, argv[i]);
	printf("{\"multiplexed\":%u,\"coverage\":%f,\"counts\":[",
	       pmbpf_measurement_multiplexed(watch),
	       pmbpf_measurement_coverage(watch, PMBPF_CPU_CYCLES));
	for (unsigned event = PMBPF_CPU_CYCLES; event <= PMBPF_BUS_CYCLES; event <<= 1) {
		uint64_t count = pmbpf_measurement_get(watch, event);

		if (count == PMBPF_UNMEASURED)
			printf("null");
		else
			printf("%" PRIu64, count);
		printf(event == PMBPF_BUS_CYCLES ? "]}\n" : ",");
	}
	pmbpf_measurement_free(watch);
	return 0;
}
