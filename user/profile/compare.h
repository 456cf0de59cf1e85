/* Says whether each function became cheaper or costlier per call; docs/gate.md gives the method. */
#pragma once

#include "profile/change.h"

/* That all of a comparison's intervals hold at once. */
#define COMPARISON_CONFIDENCE 0.95

enum gate_result {
	GATE_NONE,
	GATE_PASSED,
	GATE_FAILED,
	GATE_UNDECIDED, /* nothing could be judged: an error */
};

struct comparison {
	struct comparison_request request;
	const char *event;
	struct change *changes; /* failures first, then by verdict, then the largest first */
	size_t change_count;
	size_t verdict_counts[VERDICT_COUNT], obstacle_counts[OBSTACLE_COUNT];
	size_t judged_count, failed_count;
	size_t key_verdict_counts[VERDICT_COUNT],
		failed_key_count; /* those above are of functions */
	enum gate_result gate;
	struct notes warnings;
	struct pair *pairs;
	size_t pair_count;
};

/* Fails if the profiles share no event to compare. The result points into them. */
int comparison_make(const struct comparison_request *request, struct comparison *comparison);
/* Says why a gate is undecided, and returns a negative errno. */
int comparison_refuse_gate(const struct comparison *comparison);
void comparison_free(struct comparison *comparison);
