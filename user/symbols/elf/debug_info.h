/* What DWARF adds to the symbols: where functions are declared, and where they were inlined. */
#pragma once

#include "symbols/elf/image.h"

struct debug_info;

/* One place where a function's body was copied into another function. */
struct inlined_copy {
	const char *name;   /* unqualified */
	const char *symbol; /* mangled; NULL if the compiler recorded none */
	int line;           /* of the declaration, which tells same-named functions apart */
	uint64_t caller_vaddr;
};

bool debug_info_exists(struct image *image);
/* Whether there is DWARF, and so little that reading all of it goes unnoticed. */
bool debug_info_is_small(struct image *image);
/* Every copy in the file. This reads all of its DWARF. */
const struct inlined_copy *debug_info_copies(struct image *image, size_t *count);
/*
 * The functions that hold a copy of the one at `vaddr`, rising; the caller frees the array. Where
 * the DWARF is not small, only the function's own compilation unit is read.
 */
uint64_t *debug_info_inliners(struct image *image, uint64_t vaddr, size_t *count);
void debug_info_free(struct debug_info *info);
