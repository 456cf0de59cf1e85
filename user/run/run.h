/* A whole run, from the launch or attach to the last report. */
#pragma once

#include "run/options.h"

/* Returns the status for pmbpf to exit with. */
int run_measurement(const struct run_options *options);
