/* The kernel's records: samples, waits, and the changes to processes, in the order of time. */
#pragma once

#include "engine/sample/state.h"

/* Takes the sampler, and those records that were complete at the call. */
void sampler_take_records(void *context);
/* The scheduler's visitor. */
void sampler_take_wait(void *context, const struct wait_record *record, size_t size);
