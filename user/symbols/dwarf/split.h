/* Split DWARF: a skeleton unit has the lines, and a .dwo file or a package has the entries. */
#pragma once

#include "symbols/dwarf/parts.h"

/* The split unit, if this is a skeleton and that can be found; else the unit itself. */
struct unit *unit_with_entries(struct unit *unit);
