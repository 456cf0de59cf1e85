/* A module's regions, and which of their markers may be probed. */
#pragma once

#include "code/code.h"
#include "symbols/elf/regions.h"

struct markers {
	struct regions regions;
	bool *is_sound; /* for each marker: it is on a no-op of its own; NULL until asked */
};

/* Read once, and kept with the code. */
const struct regions *markers_regions(struct code *code);
void markers_free(struct markers *markers);

/* Why the region cannot be probed; NULL if it can. */
const char *markers_check(struct code *code, const struct region *region);
