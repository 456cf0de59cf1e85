/* What a file's sections and dynamic entries tell about where its code lies, and how it starts. */
#pragma once

#include "symbols/elf/image.h"

/* Whether its addresses are those that it runs at, so that code can hold them as numbers. */
bool image_is_fixed(const struct image *image);
bool image_section(const struct image *image, const char *name, struct image_range *range);
/* Whether a section whose name starts with `prefix` holds the text. */
bool image_sections_hold(const struct image *image, const char *prefix, const char *text);
/* Sets the pointer at that address, once the file is relocated to address 0, unless it is null. */
bool image_holds_pointer(struct image *image, uint64_t vaddr, uint64_t *pointer);
/* Whether the loader or the C library calls that address before main(). */
bool image_is_constructor(struct image *image, uint64_t vaddr);
