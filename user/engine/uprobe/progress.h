/* How far one of the target's threads has come: in CPU time, and in instructions with a PMU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress;

struct progress_reading {
	double cpu_ns, queued_ns;
	double instructions;
	double uncounted_ns; /* CPU time that `instructions` misses: all of it without a PMU */
};

/* NULL if the thread has ended, or cannot be watched. */
struct progress *progress_open(int tid);
void progress_close(struct progress *progress);

int progress_tid(const struct progress *progress);
/* It can still be read then. */
bool progress_has_ended(const struct progress *progress);
struct progress_reading progress_read(const struct progress *progress);

/* How long any thread has waited for a CPU, up to when it last got one; 0 if it has ended. */
uint64_t progress_queued_ns(int tid);

/* A clock of a thread's CPU time, or with 0 of the caller's. With a period, it samples user mode.
 */
int progress_open_clock(int tid, uint64_t period_ns);
double progress_clock_ns(int fd);
