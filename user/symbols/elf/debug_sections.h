/* The sections of DWARF in a file. A compressed one is unpacked when first needed, and only once.
 */
#pragma once

#include "symbols/elf/elf_file.h"

/* `name` is without `.debug_` or `.zdebug_`. NULL if the file has no such section. */
const struct section *debug_section(const struct elf_file *file, const char *name);
/* What debug_section_bytes() would give, without unpacking it. */
uint64_t debug_section_size(const struct section *section);
/* Empty if it is missing. Also if it cannot be unpacked: then `*why` is set to a phrase. */
struct bytes debug_section_bytes(const struct elf_file *file, const char *name, const char **why);
/* Call it before libdw opens the file. That would unpack them again, and may not know zstd. */
void debug_sections_give_to_libelf(const struct elf_file *file);
