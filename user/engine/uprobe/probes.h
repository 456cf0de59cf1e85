/* Setting and removing the probes and hooks in the target's files. */
#pragma once

#include "engine/uprobe/collector.h"

/* Sets the probes up anew, for these processes or with none for all. Some may have ended. */
int collector_filter(struct collector *collector, const int *pids, size_t count);
/*
 * Makes the probes those of the plan. A site that the kernel refuses gets a warning. One that the
 * plan has dropped does nothing, but stays ready for a library that is loaded again.
 */
int collector_apply(struct collector *collector, const struct plan *plan, struct notes *warnings);
/* Takes the probes that the last plan dropped out of the target. */
int collector_prune(struct collector *collector);
/* The same, for probes that would harm it: collector_settle() then waits for them to go. */
int collector_withdraw(struct collector *collector);
/* Detaches all probes and hooks from a file. */
void collector_forget(struct collector *collector, const struct image *image);
/* Takes the probes out of children, which inherit them with the target's memory. */
int collector_sweep(struct collector *collector);
/* Holds measured threads that reach a place, with a notice. See HOLD_DISTANCE_SHIFT. */
int collector_hook(struct collector *collector, struct image *image, uint64_t vaddr,
		   uint64_t cookie, bool unfiltered);
/* Withdraws any hook from that place. */
void collector_unhook(struct collector *collector, const struct image *image, uint64_t vaddr);

/*
 * The calls above attach at once, but leave detaching to this one, because a detach that waits for
 * a held thread can block all attaching. Call it after them, and before releasing the thread.
 */
void collector_settle(struct collector *collector);

/* Takes every probe and hook out. Until collector_resume(), the calls above only take note. */
int collector_suspend(struct collector *collector);
/* A filter needs its process's first thread: for one that has lost it, drop the filter before. */
int collector_resume(struct collector *collector);

/* What all hits of the probes that a function needs have cost so far, whatever the resets. */
double collector_cost_ns(const struct collector *collector, uint32_t function);
