/* The event loop: the targets' end, signals, notices, samples, keys, scrapes, writes, a timer. */
#pragma once

#include "run/outputs.h"

struct loop_end {
	int status;              /* for pmbpf to exit with */
	unsigned ending_signals; /* how many pmbpf got */
};

/* Blocks the signals that the loop handles, and returns a descriptor for them. */
int loop_catch_signals(bool minds_terminal);
/* Runs a started measurement until its report is sent and its probes are gone, and a launched
 * program to its end. */
struct loop_end loop_run(struct measurement *measurement, struct outputs *outputs, int signal_fd);
