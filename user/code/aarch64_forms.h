/*
 * How A64 instructions are spelled: those for integers, branches, loads, stores, atomics and
 * floating point, and the common ones of Advanced SIMD. None of SVE or of the kernel's.
 * Some reserved encodings, which no program runs, read as their neighbours do.
 *
 *   {22:a|b|c}  the choice that the bits from 22 up make. `?`, or one past the last, rules it out
 *   <10,12,4>   12 bits from bit 10, times 4; <-…> has a sign, and <@…> is a branch's target
 *   %rd         a register. First its kind: w, x, r (by bit 31), X and R (31 is sp), # (the number
 *               alone) or + (the next number). Then its field: d (bit 0), n (5), a (10) or m (16)
 *   %L          another capital is an operand that takes arithmetic: see aarch64_text.c
 *   ( )         braces
 */
#pragma once

#include <stdint.h>

struct aarch64_form {
	uint32_t mask, value;
	const char *text;
};

/* The first that fits counts, so aliases come first. The last has no text. */
extern const struct aarch64_form aarch64_forms[];
