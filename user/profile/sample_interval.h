/* How far a change between two sets of samples is beyond doubt; see docs/gate.md. */
#pragma once

#include "profile/change.h"
#include "profile/sample_evidence.h"

/* Higher than for calls, since a sampled profile has so many functions that did not change. */
#define SAMPLE_CONFIDENCE 0.99

struct sample_judge {
	struct sample_set sets[SIDE_COUNT];
	bool compares_shares;
	double scales[SIDE_COUNT]; /* from a set's value to that of one run, or of one second */
	/* From sample_judge_find_baseline(): the factor in an unchanged function's share. */
	double baseline, baseline_error; /* the error is relative */
	/* From sample_judge_share_risk(), in standard errors: */
	double reach, reach_of_runs;
};

/*
 * Shares add up to 1, so a function that changes moves those of all the others. This finds by how
 * much. `does_same_work` says that an unchanged function is likely to take the same time as well.
 */
void sample_judge_find_baseline(struct sample_judge *judge,
				struct function_amounts *const amounts[SIDE_COUNT], size_t count,
				bool does_same_work);

/* Whether they are enough for any verdict. Fewer need no share of the risk (Tarone's rule). */
bool sample_judge_could_tell(const struct sample_judge *judge, const struct amount *old,
			     const struct amount *new);
/* Before the first finding: how many will be made that could tell. */
void sample_judge_share_risk(struct sample_judge *judge, size_t count);

/* Its verdict is worse, better or inconclusive. Without a sample in a set, shares are unknown. */
struct finding sample_judge_compare(const struct sample_judge *judge, const struct amount *old,
				    const struct amount *new, enum part part);
/* The least rise that would be found in a function with that share, as 0.2 for 20%; or INFINITY. */
double sample_judge_resolution(const struct sample_judge *judge, double share);
