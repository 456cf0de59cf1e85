/* Where an object lies at a function's entry, and reading that from DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/values/path.h"

#define MAX_PIECES 16

/* Some bytes of an object, which a register or a constant holds. */
struct piece {
	uint64_t offset, size;
	struct value_path path;
};

enum location_kind {
	LOCATION_UNKNOWN,
	LOCATION_PIECES, /* those in floating-point registers are left out */
	LOCATION_MEMORY,
};

struct location {
	enum location_kind kind;
	struct piece pieces[MAX_PIECES];
	size_t piece_count;
	struct value_path address;
	int64_t offset; /* from that */
};

struct location location_of_word(struct value_path path);
struct location location_in_memory(struct value_path address, int64_t offset);
void location_add_piece(struct location *location, uint64_t offset, uint64_t size,
			struct value_path path);
bool location_is_on_stack(const struct location *location, unsigned machine);
/* The path to some bits of the object, without a sign. False if they cannot be read. */
bool location_read(const struct location *location, uint64_t bit_offset, unsigned bits,
		   struct value_path *path);

/*
 * Where DWARF puts a parameter of `function` as that starts. A place that the prologue has yet to
 * fill is unknown, as far as that can be told. Returns whether it has a list of locations.
 */
bool location_of_parameter(Dwarf_Die *parameter, Dwarf_Die *function, uint64_t entry_vaddr,
			   unsigned machine, struct location *location);
/* Unknown unless it has one address or one value for the whole run. */
void location_of_variable(Dwarf_Die *variable, struct location *location);
