/*
 * The places that the rest of a module can send a thread to: by a far branch, a jump table, a
 * pointer, a symbol or an exception. One pass finds them, and it finds too many rather than too
 * few. What takes decoding to find is left to survey.h.
 */
#pragma once

#include "code/code.h"

bool landings_have(struct code *code, uint64_t vaddr);
/*
 * Reads the entry at `*at` of a table of distances from `table`, and moves on to the next. Returns
 * where it leads, or 0.
 */
uint64_t landings_read_entry(const struct code *code, uint64_t table, uint64_t *at);
/* Whether the kernel or the C library judges a thread by its being at that address. */
bool landings_pin(struct code *code, uint64_t vaddr);
/* Whether the function there has landing pads that could not be read. */
bool landings_are_unknown(struct code *code, uint64_t vaddr);
/* Whether the program may live on after a fault there, and need the address of that to do so. */
bool landings_catch_fault(struct code *code, uint64_t vaddr);
