/* Looking items up: by one or two integers, by name, and by address. */
#pragma once

#include <stdbool.h>

#include "core/hash.h"

#define LOOKUP_NONE SIZE_MAX

struct key {
	uint64_t first, second;
};

/* Owns structs whose first member is their `struct key`. Zeroed, it is empty. */
struct map {
	struct hash_table table;
	void **items; /* in the order of adding, until one is removed. The structs never move */
	size_t count;
};

void *map_find(const struct map *map, struct key key);
/* A zeroed struct of `size` bytes, for a key that the map does not hold. */
void *map_add(struct map *map, struct key key, size_t size);
/* The key's struct, which is added if the map does not hold it. */
void *map_find_or_add(struct map *map, struct key key, size_t size);
/* Frees one of the map's items. The last takes its place, so a loop that removes runs backwards. */
void map_remove(struct map *map, void *item);
void map_free(struct map *map);

struct numbered {
	struct key key;
	uint32_t number;
};

/* In a map of struct numbered, the key's number. A new key gets `next`. */
uint32_t map_number(struct map *map, struct key key, size_t next);

/* Maps a name to the numbers of the items that bear it. Zeroed, it is empty. */
struct name_index {
	struct hash_table table;
	const char **names;
	size_t *next; /* for each item, the one added before it under the same name */
	size_t count;
};

/* Items are numbered from 0 as they are added. The name must outlive the index. */
void name_index_add(struct name_index *index, const char *name);
/* The latest item with that name, or LOOKUP_NONE; `index->next` leads to the others. */
size_t name_index_find(const struct name_index *index, const char *name);
void name_index_free(struct name_index *index);

/* These take arrays of structs whose first member is a uint64_t address. */
void address_sort(void *items, size_t count, size_t size);
/* The same, keeping one item for each address. Returns how many that leaves. */
size_t address_sort_unique(void *items, size_t count, size_t size);

/* The last item at or below `vaddr` in a sorted array, or LOOKUP_NONE. */
static inline size_t address_floor(const void *items, size_t count, size_t size, uint64_t vaddr)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size) <= vaddr)
			low = middle + 1;
		else
			count = middle;
	}
	return low ? low - 1 : LOOKUP_NONE;
}

/* The last item at exactly that address, or NULL. */
static inline void *address_find(const void *items, size_t count, size_t size, uint64_t vaddr)
{
	size_t at = address_floor(items, count, size, vaddr);
	uint64_t *item = at == LOOKUP_NONE ? NULL : (uint64_t *)((const char *)items + at * size);

	return item && *item == vaddr ? item : NULL;
}

/* For structs that begin with `start` and `end`: the one that holds `vaddr`, or NULL. */
static inline void *address_range(const void *items, size_t count, size_t size, uint64_t vaddr)
{
	size_t at = address_floor(items, count, size, vaddr);

	if (at == LOOKUP_NONE)
		return NULL;
	uint64_t *range = (uint64_t *)((const char *)items + at * size);
	return vaddr < range[1] ? range : NULL;
}

#define ADDRESS_SORT(items, count) address_sort((items), (count), sizeof(*(items)))
#define ADDRESS_SORT_UNIQUE(items, count) address_sort_unique((items), (count), sizeof(*(items)))
#define ADDRESS_FIND(items, count, vaddr) address_find((items), (count), sizeof(*(items)), (vaddr))
#define ADDRESS_FLOOR(items, count, vaddr)                                                         \
	address_floor((items), (count), sizeof(*(items)), (vaddr))
#define ADDRESS_RANGE(items, count, vaddr)                                                         \
	address_range((items), (count), sizeof(*(items)), (vaddr))
