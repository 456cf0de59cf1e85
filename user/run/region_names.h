/* The names of --region: which regions they select, and why one selects none. */
#pragma once

#include "run/selection.h"

/* Adds the module's regions that any of the names means. */
void region_names_match(struct selection *selection, struct module *module);
/* Adds a message for each name that has matched nothing, and each --func that meant a region. */
void region_names_explain(const struct selection *selection, struct notes *messages);
