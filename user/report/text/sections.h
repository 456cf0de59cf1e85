/* What the table has to say between its rows and its footnotes. Each starts with an empty line. */
#pragma once

#include "report/text/printer.h"
#include "report/view/rows.h"
#include "report/view/view.h"

/* For functions that had no probes for part of the time. */
void sections_estimates(const struct printer *printer, const struct rows *rows);
/* Each function's histogram and slowest calls. Tells whether there were any. */
bool sections_single_calls(const struct printer *printer, const struct profile *profile,
			   const struct rows *rows, const struct view_options *options);
