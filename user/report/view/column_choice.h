/* The columns as the user wants them: the default ones, after --columns and --event. */
#pragma once

#include "report/view/columns.h"

/*
 * `list` is that of --columns. `event` is a measured one, or "calls". Either may be NULL. It words
 * its own error, which depends on the profile's events and not on its figures. Free them either
 * way.
 */
int columns_choose(const struct profile *profile, const char *list, const char *event,
		   struct columns *columns);
