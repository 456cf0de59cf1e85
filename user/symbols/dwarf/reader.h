/*
 * An image's DWARF, versions 2 to 5, as far as lines and inlined calls need it. A unit is read only
 * when it is asked about. libdw does not serve here: it would open .dwo files by itself, with
 * pmbpf's rights, and before version 0.191 it reads no package.
 */
#pragma once

#include "symbols/dwarf/parts.h"

/* Reads the units' root entries. Without DWARF there are no units. */
struct dwarf *dwarf_open(struct image *image);
void dwarf_close(struct dwarf *dwarf);

/* NULL if none covers the address. See also split.h. */
struct unit *dwarf_unit_at(struct dwarf *dwarf, uint64_t vaddr);
/* Lets `steps` more be spent, for a question whose work is bounded but not kept. */
void dwarf_allow(struct dwarf *dwarf, uint64_t steps);
/* Whether what has been read so far can be believed: its files are unchanged, and within reason. */
bool dwarf_is_sound(struct dwarf *dwarf);
/* Why something could not be read so far, as a phrase that follows the image's name; or NULL. */
const char *dwarf_problem(const struct dwarf *dwarf);
