/* What is refused before anything is set up in the kernel. */
#pragma once

#include "run/options.h"

/* For uprobes, on a process that another pmbpf has patched. */
int check_unpatched(const struct scope *scope, const struct run_options *options);
int check_modules(const struct modules *modules, const struct run_options *options);
/* One that fits no module is an error, unless it may fit code that is yet to come. */
int check_symbol_files(const struct tracker *tracker, const struct run_options *options);
/* A name that matches nothing is an error, unless more code may come. */
int check_names(const struct selection *selection, const struct scope_options *scope);
