/* A module's regions, and which of their markers may be probed. */
#pragma once

#include "code/code.h"

/* Read once, and kept with the code. */
const struct regions *markers_regions(struct code *code);
/* Why the region cannot be probed; NULL if it can. */
const char *markers_check(struct code *code, const struct region *region);
/* The function that holds a marker of a region which has passed that check. */
const struct body *markers_body(struct code *code, const struct marker *marker);
