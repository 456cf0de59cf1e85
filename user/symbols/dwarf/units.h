/* A file's units, and the references that lead from one entry to another, also across units. */
#pragma once

#include "symbols/dwarf/die.h"

/* Sets the sections, under their names for split DWARF if `is_split`. */
void units_find_sections(struct dwarf_file *file, const struct elf_file *elf, bool is_split);
/* Reads the headers and the root entries in those sections. */
void units_read(struct dwarf_file *file, bool is_split);
/* Keeps the first problem of the DWARF, which is allocated. */
void units_note_problem(struct dwarf *dwarf, char *problem);

/* Of the unit's root entry. */
struct attribute unit_attribute(struct unit *unit, unsigned name);

bool die_referred_to(struct attribute reference, struct die *die);
/* The attribute of the entry itself, or else of its abstract instance or its declaration. */
struct attribute die_inherited(const struct die *die, unsigned name);
/* The end of that chain, which lies in the function's or the type's scope. */
struct die die_declaration(const struct die *die);
/* NULL if the compiler recorded none. */
const char *die_name(const struct die *die);
const char *die_linkage_name(const struct die *die);
