/* How one function's or key's cost changed between two builds, and what a verdict leaves unsaid. */
#pragma once

#include "profile/comparable.h"
#include "profile/evidence.h"

/* So that the rounding of doubles fails no function that is exactly at the limit. */
#define ROUNDING 1e-12
/* A smaller rise in the calls, or in their total cost, is not pointed out. */
#define NOTABLE_RISE 0.25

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
	OBSTACLE_ONE_LIBRARY_RUN,
	OBSTACLE_PIECE,
	OBSTACLE_CONDITIONS,
	OBSTACLE_OTHER_KEYS,
	OBSTACLE_UNSEEN_CALLS,
	OBSTACLE_FEW_SAMPLES,
	OBSTACLE_COUNT,
};

/* How one figure changed. */
struct finding {
	double figures[SIDE_COUNT]; /* in the comparison's measure; NAN where unknown */
	/* 0.2 for 20% more. NAN where unknown; INFINITY for a rise from zero, or no upper bound. */
	double share, low, high;
	enum verdict verdict; /* by that interval alone */
};

struct change {
	const struct pair *pair;
	bool has_namesake;
	struct finding finding;
	/* Of samples: without and with its callees, and which of the two `finding` is. */
	struct finding self, total;
	bool is_with_callees;
	bool is_minor; /* inconclusive, and too small for that to say anything */
	/* Of exact calls: */
	struct cost costs[SIDE_COUNT];
	double total_share;  /* the change in all of one run's calls */
	bool has_more_calls; /* no call is found costlier, but there are so many that the total is
			      */
	/* Of either: */
	enum verdict verdict;
	enum obstacle obstacle;
	bool fails;
	/* Of a function that has the same --key in both: failures first, by verdict, the costliest
	 * first. */
	struct change *keys;
	size_t key_count;
	struct pair *key_pairs;
	size_t key_pair_count;
};

extern const char *const verdict_names[VERDICT_COUNT];
/* Each ends the sentence "It cannot be judged, because ...", and says what to do. */
extern const char *const obstacle_reasons[OBSTACLE_COUNT];

/* 0.2 for 20% more. */
double share_between(double old, double new);
/* Worse, better or inconclusive. */
enum verdict verdict_of(double low, double high);
/* Whether it fails the request's gate. */
bool finding_is_above_limit(const struct finding *finding,
			    const struct comparison_request *request);
bool change_can_be_judged(const struct change *change);
/* Its `total_share`, or where the calls are unknown, the least that this can be. */
double change_least_total_share(const struct change *change);

/* Of exact calls. */
void changes_warn(const struct change *changes, size_t count,
		  const struct comparison_request *request, struct notes *warnings);
