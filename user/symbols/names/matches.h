/* The functions of a file that specs have selected. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "symbols/names/option_set.h"

struct match {
	uint64_t vaddr; /* the function's start, or an IFUNC's resolver */
	char *name;     /* demangled; of several aliases, the one that was asked for */
	char *symbol;   /* mangled; NULL where that is the name */
	bool is_ifunc;
	bool is_lone_part;         /* a .part piece that is all that is left of its function */
	bool by_glob;              /* no spec named it exactly */
	struct option_set options; /* of all the specs that name it */
};

struct matches {
	struct match *items; /* one for each address, rising */
	size_t count;
};
