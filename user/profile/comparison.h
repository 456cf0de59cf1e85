/* What comparing two profiles comes to. compare.h makes it. */
#pragma once

#include "profile/change.h"
#include "profile/frame_pairs.h"
#include "profile/sample_interval.h"

enum gate_result {
	GATE_NONE,
	GATE_PASSED,
	GATE_FAILED,
	GATE_UNDECIDED, /* nothing could be judged: an error */
};

struct comparison {
	struct comparison_request request;
	struct basis basis;
	double confidence;      /* that all of the intervals hold at once */
	struct change *changes; /* failures first, then by verdict, then the largest first */
	size_t change_count;
	size_t verdict_counts[VERDICT_COUNT], obstacle_counts[OBSTACLE_COUNT];
	size_t judged_count, failed_count;
	bool has_other_functions; /* nearly all of each profile's samples are in some that the other
				     lacks */
	size_t key_verdict_counts[VERDICT_COUNT],
		failed_key_count; /* those above are of functions */
	enum gate_result gate;
	struct notes warnings;
	struct pair *pairs;
	size_t pair_count;
	/* Only of samples: */
	struct frame_pairs frames;
	struct sample_judge samples;
};
