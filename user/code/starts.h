/*
 * Checks names from elsewhere against what a file itself tells of where its functions start: its
 * unwind table, its own symbols, its entry point, and its calls.
 */
#pragma once

#include "symbols/elf/fit.h"

/*
 * Returns an allocated reason if the names are another build's. Else marks those at which a
 * function is shown to start, and gives them the sizes that the code shows.
 */
char *starts_check(struct image *image, struct code_names *names);
