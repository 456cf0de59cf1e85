/* Whether two profiles can be compared, by which event, and what the user should know first. */
#pragma once

#include "profile/pairing.h"

struct comparison_request {
	const struct profile *profiles[SIDE_COUNT];
	const char *names[SIDE_COUNT]; /* of their files */
	const char *event;             /* NULL for the steadiest that both have */
	bool has_gate;
	double fail_above; /* 0.05 for 5% */
};

/* Sets `*event` to a name that both profiles measured, or says why there is none. */
int comparable_event(const struct comparison_request *request, const char **event);
/* Whether all the rows of a pair have the same --where, or the same --key. Having none is the same.
 */
bool comparable_conditions(const struct pair *pair);
bool comparable_keys(const struct pair *pair);
void comparable_warn(const struct comparison_request *request, struct notes *warnings);
