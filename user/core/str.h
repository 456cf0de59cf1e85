/* Comparing strings with prefixes and with lists. All of it is safe in a signal handler. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define STRINGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* In these two the list ends with NULL. A `text` of NULL is in no list. */
static inline bool is_among(const char *text, const char *const *list)
{
	while (text && *list && strcmp(text, *list) != 0)
		list++;
	return text && *list;
}

static inline bool starts_with_any(const char *text, const char *const *prefixes)
{
	while (text && *prefixes && !starts_with(text, *prefixes))
		prefixes++;
	return text && *prefixes;
}
