/* Debug files that a server is slow to send: the run goes on, and names are matched when they come.
 */
#pragma once

#include "run/probing.h"

struct downloads {
	struct probing *probing;
	uint64_t patience_ns;
	uint64_t looked_at_ns;
};

/* From now on, the loop waits only briefly for a server. */
void downloads_start(struct downloads *downloads, struct probing *probing, bool is_launched);
/* When downloads_timer() is due; 0 for never. */
uint64_t downloads_deadline_ns(const struct downloads *downloads);
int downloads_timer(struct downloads *downloads);
/* Adds a warning for each that has not come. */
void downloads_describe(const struct downloads *downloads, struct profile *profile);
