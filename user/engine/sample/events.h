/*
 * The perf events. On each CPU, each thread that was named has one that samples, and one that tells
 * of new threads, names and code, also while sampling is off. Threads that they start inherit both.
 *
 * With --off-cpu each CPU has just one pair, which adds nothing to a context switch.
 */
#pragma once

#include "engine/engine.h"
#include "engine/sample/choice.h"

/* Beside probes, the tracking event writes a sample with no stack at every so many. */
#define SWITCHES_PER_RECORD 64

/*
 * For a cgroup or the machine, they sample at once. They must be closed also on failure. With
 * --off-cpu, `filter_fd` is the BPF program that keeps the scope's samples; else it is -1.
 */
int sample_events_open(const struct engine_options *options, const struct tracker *tracker,
		       int filter_fd, struct sample_events *events);
/* `is_waiting` if it has yet to run its program, and so has one thread. */
int sample_events_add(struct sample_events *events, int pid, bool is_waiting);
void sample_events_close(struct sample_events *events);

/* Moves to the cgroup that has the name now, if it is a new one: a service gets one at each start.
 */
int sample_events_follow_cgroup(struct sample_events *events);
void sample_events_switch(struct sample_events *events, bool on);
/* Closes the threads' events, and opens no more. */
void sample_events_give_up(struct sample_events *events);
/* How many records have found no room since the start. */
void sample_events_lost(const struct sample_events *events, uint64_t *samples, uint64_t *others);
