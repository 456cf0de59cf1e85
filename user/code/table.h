/* Jump tables: arrays of addresses, or of 32-bit distances from the array. */
#pragma once

#include "code/code.h"

#define MAX_TABLE_PIECES 4

struct table {
	bool leads_to_start;
	uint64_t first_landing; /* the lowest target after the start; else UINT64_MAX */
	/* Targets in code that the compiler moved away, which no direct branch need reach. */
	uint64_t pieces[MAX_TABLE_PIECES];
	size_t piece_count;
};

/* False if what lies at the address leads nowhere inside the body. */
bool table_read(const struct body *body, uint64_t vaddr, struct table *table);

/* Whether it is named as a part that the compiler moved away from a function. */
bool extent_is_cold(struct image *image, const struct extent *extent);
