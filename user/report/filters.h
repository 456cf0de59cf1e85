/* --charge, --hide and --focus, applied to any number of a profile's trees. */
#pragma once

#include "report/request.h"

struct filters {
	const struct view_request *request;
	bool *has_matched; /* for each spec */
	bool *is_reason;   /* of a wait, but for its brackets */
};

void filters_open(struct filters *filters, const struct view_request *request);
/*
 * A match counts only in a tree that `is_shown`. With `spares_inlined`, an inlined frame is neither
 * hidden nor in focus, as if it were not there. Free the result with profile_tree_free().
 * Returns what charging moved to callers: wall time for exact calls, and else samples.
 */
uint64_t filters_apply(struct filters *filters, const struct profile_tree *tree, bool is_shown,
		       bool spares_inlined, struct profile_tree *filtered);
/* Remarks on each spec that has matched nothing. */
void filters_close(struct filters *filters, bool may_be_inlined, struct notes *remarks);

/* How many specs match nothing in the tree. */
size_t filters_count_missed(const struct view_request *request, const struct profile_tree *tree);
/* As typed, and allocated: "--hide foo --charge-system". */
char *filters_describe(const struct view_request *request);
