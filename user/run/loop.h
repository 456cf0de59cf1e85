/* The event loop: the targets' end, signals, notices, samples, keys, scrapes, and one timer. */
#pragma once

#include "run/outlets.h"

struct loop_end {
	int status; /* for pmbpf to exit with */
	bool was_interrupted;
};

/* Blocks the signals that the loop handles, and returns a descriptor for them. */
int loop_catch_signals(bool has_screen);
/* Runs a started measurement to its report, and a launched program to its end. */
struct loop_end loop_run(struct measurement *measurement, struct outlets *outlets, int signal_fd);
