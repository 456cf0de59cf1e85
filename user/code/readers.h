/*
 * Functions that read their program's code as data. A probe is a breakpoint in that code: it spoils
 * a checksum, and in a copy it is a trap that the kernel does not know.
 */
#pragma once

#include "code/code.h"

struct reader {
	uint64_t start;           /* of the function; 0 where only the range is known */
	struct image_range range; /* that it reads; empty for a mover that finds it as it runs */
	bool runs_at_start;       /* a check: before main(). A mover: from there, too */
};

struct readers {
	struct reader *items;
	size_t count;
};

/* Those that put a copy in the place of code, as huge-page loaders do: its own, or the program's.
 */
const struct readers *readers_movers(struct code *code);
/* Those that read through a stretch of the module's own code, as a FIPS self-test does. */
const struct readers *readers_checkers(struct code *code);
void readers_free(struct readers *readers);

/* Where a program is once its constructors have run; 0 if that cannot be found. */
uint64_t readers_find_main(struct code *code);
