/*
 * What the probes cost the target, and holding that to a limit by throttling the costliest
 * functions. Readings go in, and wishes come out.
 */
#pragma once

#include "core/profile.h"
#include "policy/reading.h"

struct wishes {
	struct throttling throttling;
	int busiest_tid;         /* whose run-queue time the readings are to give, or 0 */
	const int *watched_tids; /* likewise for the usage of a thread in each group */
	enum sampling_state sampling;
	bool gives_up_hooks; /* they cost too much, and cannot be throttled */
	bool raises_alarm;   /* what no limit covers has just slowed the target by over a half */
	uint32_t costliest;  /* with the alarm: the function to blame, or NO_FUNCTION */
};

struct budget;

/* `limit` is 0.02 for 2%; with 0, the cost is only estimated. The budget begins stopped. */
struct budget *budget_open(double limit, uint64_t seed);
/* The limit is only for the functions that the user has not named. */
void budget_spare_named(struct budget *budget);
void budget_close(struct budget *budget);
/* Valid until the next call that takes a reading. */
struct wishes budget_wishes(const struct budget *budget);

/* When budget_decide() is due; 0 for never. */
uint64_t budget_deadline_ns(const struct budget *budget);
bool budget_wants_clocks(const struct budget *budget, uint64_t now_ns);
/* Returns whether the throttling is to change. Call budget_confirm() once it has. */
bool budget_decide(struct budget *budget, const struct reading *reading);

/* The following take a whole reading, with the clocks and the threads' usage. */

/* Confirming a window again makes it begin anew. */
void budget_confirm(struct budget *budget, const struct reading *reading);
/* Call it just after counting has started, and then decide; and just before counting stops. */
void budget_switch(struct budget *budget, const struct reading *reading, bool on);
void budget_reset(struct budget *budget, const struct reading *reading);
/*
 * Sets the overhead and each function's estimate, in a profile that has its times and its figures.
 * `rows` has each id's place in it.
 */
void budget_describe(struct budget *budget, const struct reading *reading, const size_t *rows,
		     struct profile *profile);
