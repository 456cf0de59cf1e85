/* The options --key, --where and --show that belong to something. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum value_use {
	USE_KEY,
	USE_WHERE,
	USE_SHOW,
};

/* Their indexes among all that were given, rising. */
struct option_set {
	size_t *items;
	size_t count;
};

void option_set_add(struct option_set *set, size_t index);
void option_set_merge(struct option_set *set, const struct option_set *other);
bool option_set_has(const struct option_set *set, size_t index);
