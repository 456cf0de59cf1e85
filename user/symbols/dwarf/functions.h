/* A unit's functions, the calls inlined into them, and its scopes. One walk finds them all. */
#pragma once

#include "symbols/dwarf/die.h"

#define NO_CALLER UINT32_MAX

struct dwarf_function {
	uint64_t offset; /* of its entry */
	uint64_t vaddr;  /* of its first range; a cold piece is a later one */
};

struct inlined_call {
	uint64_t offset; /* of its entry */
	uint32_t caller; /* the index of the call that it lies in, which is lower; or NO_CALLER */
};

/* Those with code in the image. */
const struct dwarf_function *unit_functions(struct unit *unit, size_t *count);
bool unit_function_at(struct unit *unit, uint64_t vaddr, struct die *function);
/* Allocated: the calls inlined into it, at any depth. */
struct inlined_call *function_calls(const struct die *function, size_t *count);
/* The same, kept for the next time. Returns the innermost at that address, or NO_CALLER. */
uint32_t function_call_at(const struct die *function, uint64_t vaddr,
			  const struct inlined_call **calls);
/*
 * GCC splits a function and may join it again, which then looks like a call of itself at its own
 * declaration. `caller` is the function or the call that this one lies in.
 */
bool call_is_rejoined_part(const struct die *call, const struct die *caller);

/* The namespace, module, type or function in which a function or a type is declared, if any. */
bool die_scope(const struct die *die, struct die *scope);
/* Allocated: the offsets of the scopes that have the same scope as this one, itself included. */
uint64_t *scope_siblings(const struct die *scope, size_t *count);
/* False for a unit that names functions without their parameters, as with -g1. */
bool unit_has_types(struct unit *unit);

/* It is made again if it is needed again. */
void unit_forget_index(struct unit *unit);
