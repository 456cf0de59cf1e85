/* What one sample costs the thread that it interrupts. */
#pragma once

#include <linux/perf_event.h>

/* Samples the calling thread for a few milliseconds, as `event` would. Returns 0 if it cannot. */
double sample_cost_ns(const struct perf_event_attr *event);
