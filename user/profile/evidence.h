/* What a profile knows of one source function's cost, over all its rows and runs. */
#pragma once

#include "profile/inference.h"
#include "profile/pairing.h"

/* What one profile says of a function. What is unknown is NAN. */
struct cost {
	double per_call;
	double calls;                   /* in one run */
	double least_calls;             /* the same, or if that is unknown, those that were seen */
	double returned_ns, unwound_ns; /* the wall time of one run's calls of each fate */
	bool is_estimate;    /* the calls are, because the probes were out for part of the time */
	bool is_lower_bound; /* the calls are, because probes went missing */
	size_t runs;         /* in which a call was measured */
};

struct evidence {
	struct cost cost;
	struct centre centre; /* of the runs' means */
	double noise;         /* how far off the calibration may leave one call's figure */
	double incomplete;    /* the share of the calls whose figures miss a slice */
	size_t probed_runs;
	bool is_constant; /* every call took the same */
};

/* For a key, `whole` is its function's evidence; else NULL. */
struct evidence evidence_of(const struct profile *profile, const struct source_function *function,
			    int event, const struct evidence *whole);
