/* Which functions have samples, inlined ones too, and at which of their lines and instructions. */
#pragma once

#include "core/lookup.h"
#include "core/profile.h"

struct spot {
	uint64_t place; /* a line or an address. It may come more than once */
	double share;   /* with callees */
};

/*
 * A function's lines in one file; or its instructions, if it was not inlined. Its text is the
 * tree's. A share is that of the samples, plus that of the time off the CPU.
 */
struct heat {
	struct key key;
	const char *module;
	const char *name, *file; /* for lines */
	uint64_t vaddr;          /* for instructions, as is the next */
	const struct heat
		*lines;    /* the function's own, if it has any; of several files, the hottest */
	double own, total; /* code that was inlined into it is its own */
	struct spot *spots;
	size_t spot_count;
	size_t path_count; /* that end in it */
};

/* A map of struct heat. */
void heat_measure(const struct profile_tree *by_address, struct map *heats);
void heat_free(struct map *heats);
