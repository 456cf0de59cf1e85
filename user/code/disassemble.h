/* Instructions as text, for people to read. */
#pragma once

#include "symbols/elf/image.h"

/* Appends the address of each instruction of the extent, up to one that cannot be decoded. */
void disassemble_starts(struct image *image, const struct extent *extent, uint64_t **vaddrs,
			size_t *count);
/*
 * Allocated: Intel's syntax on x86-64, and Arm's on arm64. A call or a jump to another function has
 * its name: `call 0x1040 <parse>`.
 */
char *disassemble_at(struct image *image, uint64_t vaddr);
