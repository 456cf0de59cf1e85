/* What the tracker does when a process loads code, execs, forks, or loses its first thread. */
#pragma once

#include "target/state.h"

int notices_handle(struct tracker *tracker, const struct notice *notice, uint64_t now_ns);
