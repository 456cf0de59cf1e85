/* Names as reports show them when they are too long, with ".." for what is left out. */
#pragma once

#include <stdbool.h>

/* Go's `[...]` and the `...` of a variadic function are no such marks. */
bool shortened_has_mark(const char *typed);
/* Whether `typed` has a mark, and may have been made of `text`. */
bool shortened_covers(const char *typed, const char *text);
