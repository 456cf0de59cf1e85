/*
 * A stopwatch for hardware and software events, inside your own program. Link with -lpmbpf.
 *
 * A measurement counts the thread that starts it, and is for one thread at a time. No call here
 * prints, exits or changes errno, and each takes NULL for a measurement that measures nothing.
 */
#ifndef PMBPF_MEASUREMENT_H
#define PMBPF_MEASUREMENT_H

#include <stdbool.h>
#include <stdint.h>

/* The first seven need hardware counters on every kind of core, and count user mode. */
#define PMBPF_CPU_CYCLES 0x1U
#define PMBPF_INSTRUCTIONS 0x2U
#define PMBPF_CACHE_REFERENCES 0x4U
#define PMBPF_CACHE_MISSES 0x8U
#define PMBPF_BRANCH_INSTRUCTIONS 0x10U
#define PMBPF_BRANCH_MISSES 0x20U
#define PMBPF_BUS_CYCLES 0x40U
#define PMBPF_PAGE_FAULTS 0x80U
#define PMBPF_MAJOR_PAGE_FAULTS 0x100U
#define PMBPF_CONTEXT_SWITCHES 0x200U
#define PMBPF_CPU_MIGRATIONS 0x400U /* needs CAP_PERFMON, or perf_event_paranoid below 2 */
#define PMBPF_ALL 0x7FFU
#define PMBPF_NUM_MEASURABLE_EVENTS 11

#define PMBPF_UNMEASURED (~UINT64_C(0))

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct pmbpf_measurement;

/* Stopped, and at zero. NULL only if there is no memory. */
struct pmbpf_measurement *pmbpf_measurement_new(unsigned events);
void pmbpf_measurement_free(struct pmbpf_measurement *measurement);

/*
 * Counts add up over pairs of these. A second start, or a second stop, does nothing. A stop in
 * another thread or process than the start's leaves every event unmeasured until the next reset.
 */
void pmbpf_measurement_start(struct pmbpf_measurement *measurement);
void pmbpf_measurement_stop(struct pmbpf_measurement *measurement);
/* Back to zero. A measurement that is running goes on from there. */
void pmbpf_measurement_reset(struct pmbpf_measurement *measurement);

/* The part of the mask that can be counted here. */
unsigned pmbpf_measurement_events(const struct pmbpf_measurement *measurement);
/* The count of one event up to the last stop, or PMBPF_UNMEASURED. */
uint64_t pmbpf_measurement_get(const struct pmbpf_measurement *measurement, unsigned event);

/*
 * The events that had to share a hardware counter. Their counts are estimates, scaled up to the
 * whole time; one that never got its turn is unmeasured.
 */
unsigned pmbpf_measurement_multiplexed(const struct pmbpf_measurement *measurement);
/* The share of the time for which one event was counted: 1 if exact, 0 if unmeasured. */
double pmbpf_measurement_coverage(const struct pmbpf_measurement *measurement, unsigned event);

/* Whether any event at all can be counted here. */
bool pmbpf_can_measure_something(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
