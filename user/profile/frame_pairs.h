/* Finds the same source function among the frames of two builds' sampled trees. */
#pragma once

#include "profile/pairing.h"

/* The name of the last pair, which has no frame and stands for the whole program. */
#define WHOLE_PROGRAM "[all]"

struct frame_pairs {
	uint32_t *pair_of[SIDE_COUNT];   /* for each frame of `sampling.tree` */
	struct profile rows[SIDE_COUNT]; /* hold only functions, which the pairs point to */
};

/*
 * Like pairs_find(), but a function's pieces are added up too, and so are the tiers of one that was
 * compiled at run time. Its rows have only a name, a module and perhaps a file.
 */
struct pair *frame_pairs_find(const struct profile *const profiles[SIDE_COUNT],
			      struct frame_pairs *frames, size_t *count);
void frame_pairs_free(struct frame_pairs *frames);
