/* What a profile knows of one source function's cost, over all its rows and runs. */
#pragma once

#include "profile/compare.h"
#include "profile/inference.h"

struct evidence {
	struct cost cost;
	struct centre centre; /* of the runs' means */
	double noise;         /* how far off the calibration may leave one call's figure */
	double incomplete;    /* the share of the calls whose figures miss a slice */
	bool is_constant;     /* every call took the same */
};

struct evidence evidence_of(const struct profile *profile, const struct source_function *function,
			    int event);
