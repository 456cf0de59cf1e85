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
	/* What is compared: a call's mean in each run, or after evidence_add_up(), the total. */
	struct centre centre;
	size_t runs;       /* that have such a figure; with none, it is unknown */
	double calls;      /* how many the figure is of */
	double noise;      /* how far off the calibration may leave the figure */
	double doubt;      /* and how far an estimate of the calls; INFINITY if there is none */
	double incomplete; /* the share of the calls whose cost the figure misses, or a part of it
			    */
	size_t probed_runs, recorded_runs; /* the second have figures of their own */
	bool is_constant;                  /* every call took the same */
};

/* For a key, `whole` is its function's evidence; else NULL. */
struct evidence evidence_of(const struct profile *profile, const struct source_function *function,
			    int event, const struct evidence *whole);
/* Turns it from one call to all of a run's calls, times `scale`. */
void evidence_add_up(const struct source_function *function, int event, double scale,
		     struct evidence *evidence);
