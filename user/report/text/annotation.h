/* --annotate as text. */
#pragma once

#include "report/text/printer.h"
#include "report/view/view.h"

/* Each of the options' annotations under a heading, and what 100% is. */
void annotations_print(const struct printer *printer, const struct view_options *options);
