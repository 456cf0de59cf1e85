/* What goes under a slow call's row: its key, its values, and why it was slow. */
#pragma once

#include "core/profile.h"
#include "report/text/printer.h"

/* Whole lines, or none, for the caller to free. Unless `is_in_full`, --why gives only the causes.
 */
char *slow_call_lines(const struct printer *printer, const struct profile_function *function,
		      const struct profile_call *call, bool is_in_full);
