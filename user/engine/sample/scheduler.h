/* The BPF programs of --off-cpu: the scheduler's hooks, the scan, and the ring that both write to.
 */
#pragma once

#include "off_cpu_records.h"
#include "target/tracker.h"

struct scheduler;

/* The record begins a capture if `size` leaves room for one. It lasts only for the call. */
typedef void wait_visitor(void *context, const struct wait_record *record, size_t size);

/* It is switched off. Call scheduler_close() in any case. */
int scheduler_open(const struct tracker *tracker, wait_visitor *visit, void *context,
		   struct scheduler **opened);
void scheduler_close(struct scheduler *scheduler);

/* Readable when the ring should be drained soon. */
int scheduler_fd(const struct scheduler *scheduler);
/* For the events that sample a whole CPU: it drops the samples of threads that are not followed. */
int scheduler_filter(const struct scheduler *scheduler);

/* Where the scope is some processes, a scan takes in the threads of those that are followed. */
void scheduler_follow(struct scheduler *scheduler, int pid, bool follows);
bool scheduler_follows(const struct scheduler *scheduler, int pid);

/* Waits are sampled about once in `period_ns`. No thread is followed until the next scan. */
int scheduler_start(struct scheduler *scheduler, uint64_t period_ns);
void scheduler_stop(struct scheduler *scheduler);

/*
 * Sends the waits that are in progress; without `is_whole`, only those that no scan has sent yet.
 * `drain` is called, with the visitor's context, until they have all been visited.
 */
int scheduler_scan(struct scheduler *scheduler, bool is_whole, void (*drain)(void *context));
/*
 * Between dumps, scans find the sleepers that were moved into a cgroup, and on older kernels the
 * stacks of long waits.
 */
bool scheduler_is_scan_due(const struct scheduler *scheduler);
/* Visits the records up to that time. */
void scheduler_drain(struct scheduler *scheduler, uint64_t until_ns);

struct scheduler_losses {
	uint64_t waits;     /* that the ring had no room for */
	bool lacks_threads; /* there was no room for some */
};

struct scheduler_losses scheduler_losses(const struct scheduler *scheduler);
void scheduler_forget_lost_waits(struct scheduler *scheduler);
