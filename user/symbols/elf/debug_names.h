/* Finding a file's variables and its definitions of structs in DWARF, by name. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/elf/image.h"

struct debug_names;

/*
 * The entries outside functions whose name, less its scope or its Go package, is `name`: those of
 * one unit, or with NULL of all, which reads each unit once. The caller frees the array.
 */
Dwarf_Die *debug_names_find(struct image *image, Dwarf_Die *unit, const char *name, size_t *count);
/* The names of all variables. The caller frees the array. */
const char **debug_names_of_variables(struct image *image, size_t *count);
/* What debug_names_find() goes by. */
const char *debug_names_key(const char *qualified);
void debug_names_free(struct debug_names *names);
