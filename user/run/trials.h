/* Carries out the choices of --hot: it selects the functions that are on trial, and drops them. */
#pragma once

#include "engine/engine.h"
#include "policy/hot.h"

/*
 * Drops the functions of the last trial, and probes those of the next. Each gets a new id, so its
 * figures start now, while the named functions keep theirs.
 */
int trial_begin(struct hot *hot, struct selection *selection, struct tracker *tracker);
