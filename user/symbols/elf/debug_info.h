/* What DWARF adds to the symbols: how functions are declared. It is read with libdw. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/elf/image.h"

struct debug_info;
struct elf_file;

/* A function that the source defines. An alias is none. */
struct definition {
	uint64_t vaddr;     /* 0 if it has no code of its own */
	const char *name;   /* unqualified */
	const char *symbol; /* mangled, or else the name */
};

/* The file that holds it, if any does: the image's own, or a separate one. */
const struct elf_file *debug_info_file(struct image *image);
bool debug_info_exists(struct image *image);
bool debug_info_is_in_image(const struct image *image);
/* Whether there is DWARF, and so little that reading all of it goes unnoticed. */
bool debug_info_is_small(struct image *image);
/* The unqualified name of the function that starts there; NULL if DWARF does not describe it. */
const char *debug_info_name(struct image *image, uint64_t vaddr);
/* Allocated: the modules and functions around it and itself, as `a::b::c`; NULL likewise. */
char *debug_info_qualified_name(struct image *image, uint64_t vaddr);
/* False if no compilation unit covers the address. */
bool debug_info_tells_language(struct image *image, uint64_t vaddr, bool *is_fortran);
/* These two read all of the DWARF. The first gives those whose code starts there. */
const struct definition *debug_info_definitions_at(struct image *image, uint64_t vaddr,
						   size_t *count);
/* Whether the symbol has a definition with its code there, or with none. */
bool debug_info_defines(struct image *image, const char *symbol, uint64_t vaddr);

/* The entry of the function that starts there, and that of the unit around any address. */
bool debug_info_function(struct image *image, uint64_t vaddr, Dwarf_Die *function);
bool debug_info_unit(struct image *image, uint64_t vaddr, Dwarf_Die *unit);
/* The file's own, or the part that dwz has moved out of it; NULL if there is none. */
Dwarf *debug_info_dwarf(struct image *image, bool shared);
/* Whether what has been read so far can be believed: see image_is_intact(). */
bool debug_info_is_intact(struct image *image);
/* Allocated: the scopes around an entry and itself, as `a::b::c`; NULL if none has a name. */
char *debug_entry_qualified_name(Dwarf_Die *die);

void debug_info_free(struct debug_info *info);
