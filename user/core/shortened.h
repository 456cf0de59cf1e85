/* Names as reports show them when they are too long, with ".." for what is left out. */
#pragma once

#include "core/spelling.h"

/* Go's `[...]` and the `...` of a variadic function are no such marks. */
bool shortened_has_mark(const char *typed);
/* Whether `typed` has a mark, and may have been made of `text`. */
bool shortened_covers(const char *typed, const char *text);
/* The same for a function's name, which fits better if only brackets were emptied. */
enum fit shortened_fit(const char *typed, const char *name);
