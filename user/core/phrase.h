/* Allocated pieces of messages. */
#pragma once

#include <stddef.h>

/* "a, b and c", or "a, b and 7 more" when `total` is above `count`. Frees the items. */
char *phrase_list(char **items, size_t count, size_t total, const char *conjunction);
/* The same for functions' names, which it shortens. */
char *phrase_names(char **names, size_t count, size_t total, const char *conjunction);
