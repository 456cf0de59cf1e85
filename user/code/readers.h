/*
 * Functions that read their program's code as data. A probe is a breakpoint in that code: it spoils
 * a checksum, and in a copy it is a trap that the kernel does not know.
 */
#pragma once

#include "code/code.h"

/* Those that put a copy in the place of code, as for huge pages: their own, or the program's. */
const struct readers *readers_movers(struct code *code);
/* Those that read through a stretch of the module's own code, as a FIPS self-test does. */
const struct readers *readers_checkers(struct code *code);

/* Where a program is once its constructors have run; 0 if that cannot be found. */
uint64_t readers_find_main(struct code *code);
