/* A unit's debugging information entries (DIEs), and their attributes. */
#pragma once

#include <dwarf.h>

#include "symbols/dwarf/parts.h"

struct die {
	struct unit *unit;
	uint64_t offset, values_offset, end; /* in .debug_info; its children follow its end */
	uint32_t specs_offset;               /* in .debug_abbrev */
	uint16_t tag;
	bool has_children, has_addresses;
	unsigned depth; /* below the entry that die_at() gave */
};

struct attribute {
	unsigned form; /* 0 if the entry lacks it; then the value is 0 too */
	uint64_t value;
	const char *text; /* of DW_FORM_string */
	struct unit *unit;
};

bool die_at(struct unit *unit, uint64_t offset, struct die *die);
/* Goes through all the descendants of the entry that die_at() gave, in the file's order. */
bool die_next(struct die *die);

struct attribute die_attribute(const struct die *die, unsigned name);
/* Reads a value of that form, as a line table's header also has them. */
struct attribute attribute_read(struct unit *unit, struct reader *reader, unsigned form);
/* NULL if it is none, or cannot be read. */
const char *attribute_string(struct attribute attribute);
uint64_t attribute_address(struct attribute attribute);
/* Adds the entry's addresses, but for those of code that the linker has discarded. */
void die_add_ranges(const struct die *die, struct ranges *ranges, uint64_t item);

/* The table at that offset in .debug_abbrev. Units share it, and it is read as far as they need. */
struct abbreviations *abbreviations_at(const struct unit *unit, uint64_t offset);
void abbreviations_free(struct map *tables);
