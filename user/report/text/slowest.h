/* A function's slowest calls, and where their time went. */
#pragma once

#include "core/profile.h"
#include "report/text/printer.h"

/* How many of the calls that --slower-than kept are shown, unless --slowest says. */
#define USUAL_SLOW_CALLS 10

/*
 * One table of at most `most` calls. Under each are the columns without room, its values and why.
 * With 0, it shows as much as a reader takes in at once, and says what more there is.
 */
void slowest_write(const struct printer *printer, const struct profile *profile,
		   const struct profile_function *function, size_t most);
