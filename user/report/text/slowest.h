/* A function's slowest calls, and where their time went. */
#pragma once

#include "core/profile.h"
#include "report/text/printer.h"

/* A line of titles, and one for each call: at most `most` calls, or with 0, all that were kept. */
void slowest_write(const struct printer *printer, const struct profile *profile,
		   const struct profile_function *function, size_t most);
