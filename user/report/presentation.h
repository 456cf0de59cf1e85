/* A profile as one view is to see it: with its data and event chosen, and its trees filtered. */
#pragma once

#include "report/request.h"
#include "report/view/annotation.h"
#include "report/view/idle.h"

struct presentation {
	struct view_options options;
	struct profile profile; /* shares all but its trees with the original */
	struct notes remarks;   /* what was asked for and is not there, for the caller to say */
	struct profile unfiltered;
	struct annotations annotations;
	struct profile_tree *trees; /* all that were made for the view */
	size_t tree_count;
	char *filters, *idle;
	struct idle_threads idle_threads;
	struct profile_frame *frames; /* the exact tree's, with regions marked; or NULL */
	struct notes names;           /* holds the marked names */
};

/* Fails, with a message, if the profile lacks the view's data. Close it either way. */
int presentation_open(const struct output_options *request, const struct format *format,
		      const struct profile *profile, struct presentation *presentation);
void presentation_close(struct presentation *presentation);
