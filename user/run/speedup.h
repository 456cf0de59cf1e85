/* How much a thread got done during a rest, measured in what it did while its calls were counted.
 */
#pragma once

#include "engine/uprobe/pace.h"
#include "engine/uprobe/progress.h"

/* What one thread, and the probes of its group, used in a stretch of time. */
struct stretch {
	double wall_ns, probes_ns;
	struct progress_reading used; /* all 0 if the thread was not watched */
};

/* The rest's calls are `likely` times those of the window. */
struct multiple {
	bool is_known;
	double likely, low, high; /* `high` may be infinite */
	bool is_hidden;           /* samples were taken, and show that none can tell */
};

/* Whether the probes took so much of its time that what remains cannot be told by subtracting. */
bool speedup_needs_samples(const struct stretch *window);
/* Whether it did the same in each second, and was only idle for longer without the probes. */
bool speedup_is_absent(const struct stretch *window, const struct stretch *rest);
/* `pacing` is the work done while `pace` sampled it probed, in windows; 0 if that is unknown. */
struct multiple speedup_measure(struct pace *pace, double pacing, const struct stretch *window,
				const struct stretch *rest);
/* The most that a thread can have gained, if it lost only the probes' time. It may be infinite. */
double speedup_limit(const struct stretch *window, const struct stretch *rest);
