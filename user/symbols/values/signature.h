/*
 * A function's parameters and results, and where each really lies. DWARF's own locations often hold
 * only after the prologue, and the convention does not hold where the compiler has changed the
 * function's callers too, so each is checked against the other.
 */
#pragma once

#include "symbols/values/convention.h"

struct signature {
	enum convention convention;
	bool is_altered;   /* it may have lost arguments or its result, as a clone may */
	bool is_described; /* by DWARF. If not, the rest is empty */
	Dwarf_Die die;
	struct passed *items; /* in the source's order */
	size_t count;
	bool is_whole; /* it has no other parameters or results than those */
	bool is_variadic;
};

void signature_read(struct image *image, uint64_t vaddr, struct signature *signature);
void signature_free(struct signature *signature);
/* The entry that a concrete one is an instance of; else itself. */
Dwarf_Die signature_origin(Dwarf_Die *die);
