/* Setting and removing the probes and hooks in the target's files. */
#pragma once

#include "collect/collector.h"

/* Sets the probes up anew, for one process or with 0 for all. No call is missed or doubled. */
int collector_filter(struct collector *collector, int pid);
/* Makes the probes those of the plan. A site that the kernel refuses gets a warning. */
int collector_apply(struct collector *collector, const struct plan *plan, struct notes *warnings);
/* Detaches all probes and hooks from a file. */
void collector_forget(struct collector *collector, const struct image *image);
/* Takes the probes out of children, which inherit them with the target's memory. */
int collector_sweep(struct collector *collector);
/* Holds measured threads that reach a place, with a notice. See HOLD_DISTANCE_SHIFT. */
int collector_hook(struct collector *collector, struct image *image, uint64_t vaddr,
		   uint64_t cookie, bool unfiltered);
