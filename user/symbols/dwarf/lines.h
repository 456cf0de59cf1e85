/* A unit's line table: its source files, and the line of each address. */
#pragma once

#include "symbols/dwarf/parts.h"

/* False if the table does not cover the address. The line is 0 for code that belongs to none. */
bool unit_line_at(struct unit *unit, uint64_t vaddr, uint64_t *file_index, int *line);
/* The path, absolute if the unit tells enough, and valid as long as the DWARF; NULL if unknown. */
const char *unit_file(struct unit *unit, uint64_t file_index);
/* Visits the last part of each file's name. This keeps nothing, so it can be asked of every unit.
 */
void unit_visit_files(struct unit *unit, void (*visit)(void *context, const char *name),
		      void *context);

void line_table_free(struct line_table *table);
