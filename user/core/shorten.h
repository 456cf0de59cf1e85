/*
 * Fits text into a number of columns, at least four, with ".." for what is left out. Each function
 * takes any text, and returns it escaped (see core/text.h), for the caller to free. --func takes a
 * name that was shortened here: see shortened.h.
 */
#pragma once

#include <stddef.h>

/* Of a name in a sentence. */
#define BRIEF_NAME_WIDTH 60

/* Keeps both ends. */
char *shorten_middle(const char *text, size_t columns);
/* For a file's name: first gives up a library's version, from its end, and then the `.so`. */
char *shorten_file(const char *name, size_t columns);
/* Gives up template arguments, then parameters, and no more: the result may be too wide. */
char *shorten_brackets(const char *name, size_t columns);
/* What overloads and instantiations share: the name with nothing in its brackets. */
char *shorten_to_family(const char *name);
/*
 * The same as shorten_brackets(), then gives up outer scopes or USDT providers, then what follows
 * the method, then its class, and last the middle of the method. An address stays whole.
 */
char *shorten_name(const char *name, size_t columns);
/*
 * The same for the names of one list, which it frees and replaces. Those that would come out alike
 * keep the words in which they differ: `Stack<..Apple..>::push(..)`. So does one that would stand
 * for an overload or an instantiation in the list too, as `parse(..)` would for `parse(int)`.
 */
void shorten_names(char **names, size_t count, size_t columns);

/* For the arguments of a message, with nothing to free: `brief_name(name).text`. */
struct brief_name {
	char text[4 * BRIEF_NAME_WIDTH + 1];
} brief_name(const char *name);
