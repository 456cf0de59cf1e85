/* The follower's look at what processes have mapped, and the probes and hooks that follow from it.
 */
#pragma once

#include "run/follow.h"

int survey_set_hooks(struct follower *follower);
int survey_replan(struct follower *follower);
/* Plans again only if the modules' changes, or what `has_learned` stands for, call for it. */
int survey_update(struct follower *follower, bool has_learned);

/* One that has ended is no error. */
int survey_process(struct follower *follower, int pid);
/* Every process that is measured. */
int survey_members(struct follower *follower);
/* Begins to measure those processes of the scope that are not measured yet. */
int survey_scope(struct follower *follower);
/* Running processes may have children, and may have loaded code while the hooks were being set. */
int survey_catch_up(struct follower *follower);
