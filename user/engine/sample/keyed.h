/* A hash table of allocated structs whose first member is their key. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct key {
	uint64_t first, second;
};

/* Zeroed, it is empty. */
struct keyed {
	struct htab *table;
};

void *keyed_find(const struct keyed *keyed, struct key key);
/* A zeroed struct of `size` bytes, for a key that the table does not hold. */
void *keyed_add(struct keyed *keyed, struct key key, size_t size);
size_t keyed_count(const struct keyed *keyed);
/* Frees the items for which `keep` says false; it frees what they point to. */
void keyed_filter(struct keyed *keyed, bool (*keep)(void *item, void *context), void *context);
void keyed_free(struct keyed *keyed);
