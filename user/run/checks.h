/* What is refused before anything is set up in the kernel. */
#pragma once

#include "run/options.h"

int check_modules(const struct modules *modules, const struct run_options *options);
/* A name that matches nothing is an error, unless more code may come. */
int check_names(const struct selection *selection, const struct scope_options *scope);
