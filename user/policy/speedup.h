/* How much a thread got done without probes, as a multiple of what it did in the window before. */
#pragma once

#include "core/meter.h"

/* Calls are not scaled by time alone where the thread can have been faster by more than this. */
#define MOST_GUESSED_SPEEDUP 2
/* How far a stretch's rate of calls, or its work for each, may differ from the next one's. */
#define LEEWAY 1.1

/* What one thread, and the probes of its group, used in a stretch of time. */
struct stretch {
	double wall_ns, probes_ns;
	struct thread_usage used;
};

/* The calls while the probes were out, as multiples of those in the window before. */
struct speedup {
	bool is_measured;
	double likely, low, high; /* if it is */
	double by_time;           /* if the thread was no faster */
	double limit;             /* the most that it can have gained on that; may be infinite */
	bool is_absent;           /* it did the same in each second, and was only idle for longer */
	bool is_unknown;          /* not even another thread's speedup can stand in */
};

/* `has_other_callers`: other threads than those of the window may have made the later calls. */
struct speedup speedup_of(const struct stretch *window, const struct stretch *off,
			  bool has_other_callers);
