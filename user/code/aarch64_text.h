/* A64 instructions as text. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* One that it does not know is printed as an assembler takes it: `.inst 0x4e205800`. */
void aarch64_print(FILE *out, uint32_t word, uint64_t vaddr);
