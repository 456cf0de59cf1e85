/* What the symbols and the debug information tell of the named functions that had no calls. */
#pragma once

#include "engine/selection.h"

/* Call it once the engines have added their figures. `rows` is from selection_describe(). */
void uncalled_describe(const struct selection *selection, const size_t *rows,
		       struct profile *profile);
