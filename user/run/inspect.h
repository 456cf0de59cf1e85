/* A look, once a second, for what no notice tells of: a debugger, and hooks that were skipped. */
#pragma once

#include "run/follow.h"

#define INSPECT_INTERVAL_NS NS_PER_SECOND

void inspect_targets(struct follower *follower);
/* Warns if the process is being traced. */
void inspect_tracer(struct follower *follower, int pid, const struct procfs *procfs);
