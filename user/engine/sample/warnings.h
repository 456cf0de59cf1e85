/* What the samples and the waits lack, and what to do about it. */
#pragma once

#include "engine/sample/state.h"

/* The profile has its `sampling` already. */
void sampler_warn(const struct sampler *sampler, struct profile *profile);
