/* From --span to a row of the selection, whose points grow as modules come. */
#pragma once

#include "engine/selection.h"

/* For a module that has just become `is_matched`. A span gets its row once it has both ends. */
int spans_match(struct selection *selection, struct module *module);
/* Call it once all the modules that came together have been matched. */
void spans_note_waiting(struct selection *selection);
