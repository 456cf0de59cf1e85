/* Says whether each function became cheaper or costlier per call; docs/gate.md gives the method. */
#pragma once

#include "profile/comparable.h"
#include "profile/evidence.h"

/* That all of a comparison's intervals hold at once. */
#define COMPARISON_CONFIDENCE 0.95

/* In the order in which a report lists them. */
enum verdict {
	VERDICT_WORSE,
	VERDICT_BETTER,
	VERDICT_INCONCLUSIVE,
	VERDICT_ADDED,
	VERDICT_REMOVED,
	VERDICT_COUNT,
};

/* Why a function has no interval. */
enum obstacle {
	OBSTACLE_NONE,
	OBSTACLE_NO_CALLS,
	OBSTACLE_RAW,
	OBSTACLE_ONE_RUN,
	OBSTACLE_PIECE,
	OBSTACLE_COUNT,
};

struct change {
	const struct pair *pair;
	bool has_namesake;
	struct cost costs[SIDE_COUNT];
	/* 0.2 for 20% more. NAN where unknown; INFINITY for a rise from zero, or no upper bound. */
	double share, low, high;
	double total_share;  /* likewise, for all of one run's calls */
	bool has_more_calls; /* no call is found costlier, but there are so many that the total is
			      */
	enum verdict verdict;
	enum obstacle obstacle;
	bool fails;
};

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
	enum gate_result gate;
	struct notes warnings;
	struct pair *pairs;
	size_t pair_count;
};

extern const char *const verdict_names[VERDICT_COUNT];
/* Each ends the sentence "It cannot be judged, because ...", and says what to do. */
extern const char *const obstacle_reasons[OBSTACLE_COUNT];

/* Fails if the profiles share no event to compare. The result points into them. */
int comparison_make(const struct comparison_request *request, struct comparison *comparison);
/* Says why a gate is undecided, and returns a negative errno. */
int comparison_refuse_gate(const struct comparison *comparison);
void comparison_free(struct comparison *comparison);
