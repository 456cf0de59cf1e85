/* Allocated pieces of messages. */
#pragma once

#include <stddef.h>

/* "a, b and c", or "a, b and 7 more" when `total` is above `count`. Frees the items. */
char *phrase_list(char **items, size_t count, size_t total, const char *conjunction);
