/* The commands. Each returns the status to exit with. */
#pragma once

#include "cli/options.h"

/* Refuses an output that is the saved profile itself. `output_path` may be NULL. */
int check_not_replaced(const char *path, const char *output_path);

int command_measure(struct options *options);
int command_sample(struct options *options);
int command_list(struct options *options);
int command_list_events(void);
int command_report(struct options *options);
int command_diff(struct options *options);
int command_doctor(struct options *options);
