/* The name of a function that DWARF describes, spelled as its symbol's would be: see name.h. */
#pragma once

#include "symbols/dwarf/die.h"

/*
 * Allocated; NULL if it has none. The entry is a function's or an inlined call's. Without a linkage
 * name, which GCC leaves out of all that is local to a file, it is made from the scopes and types.
 */
char *name_of_die(const struct die *die);
/* The language that the function was written in. LTO mixes them in a unit. */
unsigned language_of_die(const struct die *die);
