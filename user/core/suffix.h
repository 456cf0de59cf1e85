/* What compilers append to a function's symbol, such as the `.isra.0` of a clone. */
#pragma once

#include <stdbool.h>

/* Its first dot in a symbol that is not mangled; NULL if there is none. */
const char *suffix_find(const char *symbol);
bool suffix_starts_with(const char *text, const char *word);
bool suffix_has(const char *suffix, const char *word);
/* Whether it marks code that runs when a C++ coroutine is resumed or destroyed. */
bool suffix_is_of_coroutine(const char *suffix);
