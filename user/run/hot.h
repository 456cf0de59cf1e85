/* --hot: from the first samples to the hottest functions that are cheap enough to probe. */
#pragma once

#include "engine/sample/sampler.h"
#include "run/probing.h"

struct hot;

struct hot *hot_open(const struct run_options *options, struct probing *probing,
		     struct sampler *sampler);
void hot_close(struct hot *hot);

/* When hot_timer() has something to do; 0 once the choice is made. */
uint64_t hot_deadline_ns(const struct hot *hot);
/* Sets `*has_restarted` if the functions have changed, and their figures start anew. */
int hot_timer(struct hot *hot, bool *has_restarted);
/* Adds the functions that were left out, and why, to a profile that has its figures. */
void hot_describe(const struct hot *hot, struct profile *profile);
