/*
 * How fast a thread gets on with its own work, without a PMU, when probes take most of its time:
 * samples of user mode tell how little is left for it, and how much it has once they are out.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/notes.h"

struct pace_rate {
	uint64_t period_ns;
	double interrupt_ns; /* what one sample takes from a thread, roughly */
};

/* As fast as is of use on this machine, which takes 2 ms to find. The period is 0 if it fails. */
struct pace_rate pace_fastest_rate(void);

/* Adds a warning if the kernel allows no clock of a thread, for this or for progress.h. */
void pace_warn_of_refusal(struct notes *warnings);

struct pace;

/* Begins to sample a thread while it hits probes. NULL if it cannot. */
struct pace *pace_open(int tid, struct pace_rate rate);
void pace_close(struct pace *pace);

/*
 * Call it with the cost of the thread's hits since the last call: every millisecond while it is
 * probed, and then every few hundred samples.
 */
void pace_update(struct pace *pace, double probes_ns);
/* From here on the probes are out. Call pace_update() next. */
void pace_set_free(struct pace *pace, uint64_t period_ns);

/*
 * The work done while free, as a multiple of that done while probed, and the standard error as a
 * share of it: infinite if the traps' after-effects hide the work. Returns false if there are too
 * few samples.
 */
bool pace_compare(struct pace *pace, double *ratio, double *error);
