/* Whether two profiles can be compared, by which event, and what the user should know first. */
#pragma once

#include "profile/pairing.h"

struct comparison_request {
	const struct profile *profiles[SIDE_COUNT];
	const char *names[SIDE_COUNT]; /* of their files */
	const char *event;             /* NULL for the steadiest that both have */
	bool has_gate;
	double fail_above; /* 0.05 for 5% */
	bool compares_totals;
};

enum measure {
	MEASURE_CALL,  /* the cost of one exact call */
	MEASURE_TOTAL, /* of all calls or samples, in one run or one second */
	MEASURE_SHARE, /* of all samples */
};

/* What two profiles are compared by. */
struct basis {
	const char *event;
	enum measure measure;
	bool is_sampled;
	bool is_per_second;        /* since a profile does not hold whole runs */
	double scales[SIDE_COUNT]; /* from the sum of a profile's runs to one run, or one second */
	bool does_same_work;       /* whole runs with the same arguments */
	bool has_unlike_rates;     /* the event is `samples`, which stand for different amounts */
};

/* Finds what both profiles measured, or says why there is nothing. */
int comparable_basis(const struct comparison_request *request, struct basis *basis);
/* "run" or "second". */
const char *basis_period(const struct basis *basis);
/* The library leaves its cost in, but that is the same in every build. */
bool comparable_is_from_library(const struct profile *profile);
/* Whether all the rows of a pair have the same --where, or the same --key. Having none is the same.
 */
bool comparable_conditions(const struct pair *pair);
bool comparable_keys(const struct pair *pair);
void comparable_warn(const struct comparison_request *request, const struct basis *basis,
		     struct notes *warnings);
