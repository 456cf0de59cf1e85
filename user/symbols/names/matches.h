/* The functions of a file that specs have selected. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "symbols/names/option_set.h"

#define MAX_INLINERS 4

struct match {
	uint64_t vaddr; /* the function's start, or an IFUNC's resolver */
	char *name;     /* demangled; of several aliases, the one that was asked for */
	char *symbol;   /* mangled; NULL where that is the name */
	bool is_ifunc;
	bool is_lone_part;         /* a .part piece that is all that is left of its function */
	bool by_glob;              /* no spec named it exactly */
	struct option_set options; /* of all the specs that name it */
	struct option_set specs;   /* the indexes of those; empty if it was chosen otherwise */
	size_t spec;               /* the one that named it best */
	char *part;                /* the symbol of a .part piece that was split off it; or NULL */
	uint64_t inliners[MAX_INLINERS]; /* the starts of a few functions that hold a copy of it */
	size_t inliner_count;
};

struct matches {
	struct match *items; /* one for each address, rising */
	size_t count;
};
