/* The names of --func, --region and --span: what they select, and why one selects nothing. */
#pragma once

#include "engine/selection.h"

/* Matches them against the present modules that are new. */
int names_match(struct selection *selection);
/* Adds those of a module's functions that they mean, unless they are selected already. */
int names_match_functions(struct selection *selection, struct module *module);
/* Adds a message for each that has matched nothing; `is_early` if more code may come. */
void names_explain(const struct selection *selection, bool is_early, struct notes *messages);
/* Fails, with messages, on a --key, --where or --show that none of its functions can take. */
int names_check_values(const struct selection *selection, bool is_early);
