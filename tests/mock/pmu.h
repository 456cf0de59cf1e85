/*
 * A CPU with two kinds of core, as the kernel presents it. It stands in for perf_event_open(), for
 * read() of its events and for the list of PMUs, whether linked in or preloaded.
 *
 * MOCK_DEVICES is a folder that takes the place of /sys/bus/event_source/devices. MOCK_PMU is one
 * of:
 *
 *   intel     types 4 and 10; the second kind has no bus cycles
 *   arm       types 8 and 9
 *   arm-6.1   the same, before these PMUs could be named in a generic event
 *   apple     the same as arm, but an event must leave out guests
 *
 * Even CPUs are of kind 0. A hardware event for one CPU, or for another thread, becomes a real
 * cpu-clock. One that follows the caller counts only what mock_run() says.
 */
#pragma once

#include <stdint.h>

/* The thread moves to that kind of core, and every event there counts `count` in `ns`. */
void mock_run(int kind, uint64_t ns, uint64_t count);
/* From now on, others hold all counters of that kind. */
void mock_crowd(int kind);
/* The thread will move just after its next direct read of a counter. */
void mock_move_in_read(int kind);
uint64_t mock_read_counter(uint32_t number);
