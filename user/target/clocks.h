/* How far the target has come: in CPU time, and for a thread also in instructions, with a PMU. */
#pragma once

#include "core/meter.h"

/* The CPU time of those processes that still exist. */
double processes_cpu_ns(const int *pids, size_t count);

/* How long a thread has run, and waited for a CPU up to when it last got one. */
struct schedstat {
	uint64_t runtime_ns, run_queue_ns, switches;
};

/* Of any thread; zeros if it has ended. */
struct schedstat thread_schedstat(int tid);

/* It starts zeroed. */
struct thread_clock {
	int tid;
	int clock_fd, instructions_fd;
	struct schedstat first, last;
	uint64_t last_at_ns;
	/* Without its events, it goes on from what they last gave. */
	bool has_spared_events;
	struct thread_usage spared;
};

/* Watches that thread from now on, unless it does already; with 0, none. */
void thread_clock_watch(struct thread_clock *clock, int tid);
/*
 * The events add to each of the thread's context switches, and are closed once that takes more than
 * this share of the time. The scheduler's figures for such a thread are recent enough.
 */
void thread_clock_limit(struct thread_clock *clock, double share);
/* It can be read after the thread has ended, too; without events, as of the last call above. */
struct thread_usage thread_clock_read(const struct thread_clock *clock);
/* Why no thread can be watched; NULL if they can. */
const char *thread_clock_refusal(void);
