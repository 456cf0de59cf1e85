/* Numbers as programs read them, in JSON and CSV. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Whether the text is decimal digits, with or without a minus before them. */
bool number_is_integer(const char *text);
void number_print_u128(FILE *out, unsigned __int128 value);
/* With the digits that it takes to read the same value back, and a point in any locale. */
void number_print_double(FILE *out, double value);
/* Drops the decimals past the third, but keeps a small mean, such as one fault in 10^9 calls. */
double number_round(double value);
