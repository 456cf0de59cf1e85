/* --hot: from the first samples to the hottest functions that are cheap enough to probe. */
#pragma once

#include "core/meter.h"
#include "core/profile.h"

struct hot;

/*
 * `limit` is what all the chosen functions may slow the target by; with 0, none needs a trial.
 * `now_ns` is the start from which the profile's times are counted.
 */
struct hot *hot_open(size_t wanted, double limit, uint64_t now_ns);
void hot_close(struct hot *hot);

/* When hot_judge() is due; 0 once the choice is made. */
uint64_t hot_deadline_ns(const struct hot *hot);
/*
 * It may take over the sampled tree. True if the functions on trial are to be dropped for a new
 * choice: then answer hot_next() until it has no more, and call hot_begin_trial().
 */
bool hot_judge(struct hot *hot, uint64_t now_ns, struct profile_sampling *sampling,
	       const struct meter *meter);

/* A function to probe; NULL if there are enough. */
const struct profile_frame *hot_next(struct hot *hot);
/* Its id, or NO_FUNCTION if it is none. One that the user has named stays, whatever it costs. */
void hot_answer(struct hot *hot, uint32_t id, bool is_named);
/* For a function on trial that turns out not to be measurable. */
void hot_refuse(struct hot *hot, uint32_t id, const char *reason);
void hot_begin_trial(struct hot *hot, uint64_t now_ns, const struct meter *meter);

/*
 * Adds the functions that were left out, and why, to a profile that has its figures. `rows` has
 * each id's place in it.
 */
void hot_describe(const struct hot *hot, const size_t *rows, struct profile *profile);
