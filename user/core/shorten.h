/*
 * Fits text into a number of columns, at least four, with ".." for what is left out. Each function
 * takes any text, and returns it escaped (see core/text.h), for the caller to free.
 */
#pragma once

#include <stddef.h>

/* Keeps both ends. */
char *shorten_middle(const char *text, size_t columns);
/* For a file's name: first gives up a library's version, from its end, and then the `.so`. */
char *shorten_file(const char *name, size_t columns);
/* Gives up template arguments, then parameters, and no more: the result may be too wide. */
char *shorten_brackets(const char *name, size_t columns);
/* The same, then gives up outer scopes or USDT providers, and last the middle. An address stays
 * whole. */
char *shorten_name(const char *name, size_t columns);
