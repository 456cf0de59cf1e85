/* All that a view of a call tree shows: its lines, and what their figures are of. */
#pragma once

#include "report/view/lines.h"
#include "report/view/waits.h"

struct outline {
	struct view_options options;
	struct lines lines;
	const char *event; /* NULL if the tree was not recorded */
	bool is_exact;
	uint64_t whole;
	struct thread_state *states; /* if the figures hold waits */
	size_t state_count;
	struct profile_tree readable;
};

/* Of view_tree(), as the options' view, grouping and event say. */
void outline_build(const struct profile *profile, const struct view_options *options,
		   struct outline *outline);
/* Top-down, of the paths through one frame of a tree. */
void outline_build_through(const struct profile_tree *tree, size_t frame, const char *event,
			   struct outline *outline);
void outline_free(struct outline *outline);
