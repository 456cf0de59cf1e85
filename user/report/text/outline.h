/* A call tree as text: flat, top-down or bottom-up, pruned to the lines that matter. */
#pragma once

#include "report/text/printer.h"
#include "report/view/outline.h"

/* Its lines under their titles, and what 100% is. Nothing if the tree was not recorded. */
void outline_print(const struct printer *printer, const struct outline *outline);
