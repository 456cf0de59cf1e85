/* Debug files that a server is slow to send: the run goes on, and names are matched when they come.
 */
#pragma once

#include "engine/selection.h"

struct downloads {
	struct selection *selection;
	uint64_t patience_ns;
	uint64_t looked_at_ns;
};

/* From now on, the loop waits only briefly for a server. */
void downloads_start(struct downloads *downloads, struct selection *selection, bool is_launched);
/* When downloads_timer() is due; 0 for never. */
uint64_t downloads_deadline_ns(const struct downloads *downloads);
/* It may add to the selection. */
int downloads_timer(struct downloads *downloads);
/* Adds a warning for each that has not come. */
void downloads_describe(const struct downloads *downloads, struct profile *profile);
