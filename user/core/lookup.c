#include "core/lookup.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

static uint64_t hash_key(const struct key *key)
{
	return hash_number(hash_number(0, key->first), key->second);
}

static struct hash_slot *find_key(const struct map *map, const struct key *key)
{
	HASH_FOR_EACH(slot, &map->table, hash_key(key)) {
		if (memcmp(map->items[slot->item], key, sizeof(*key)) == 0)
			return slot;
	}
	return NULL;
}

void *map_find(const struct map *map, struct key key)
{
	const struct hash_slot *slot = find_key(map, &key);

	return slot ? map->items[slot->item] : NULL;
}

void *map_add(struct map *map, struct key key, size_t size)
{
	struct key *item = alloc_zeroed(1, size);

	*item = key;
	hash_add(&map->table, hash_key(item), map->count);
	*ARRAY_APPEND(map->items, map->count) = item;
	return item;
}

void *map_find_or_add(struct map *map, struct key key, size_t size)
{
	return map_find(map, key) ?: map_add(map, key, size);
}

uint32_t map_number(struct map *map, struct key key, size_t next)
{
	struct numbered *item = map_find(map, key);

	if (!item) {
		item = map_add(map, key, sizeof(*item));
		item->number = (uint32_t)next;
	}
	return item->number;
}

void map_remove(struct map *map, void *item)
{
	struct hash_slot *slot = find_key(map, item);
	void *last = map->items[--map->count];

	find_key(map, last)->item = slot->item;
	map->items[slot->item] = last;
	hash_remove(&map->table, slot);
	free(item);
}

void map_free(struct map *map)
{
	for (size_t i = 0; i < map->count; i++)
		free(map->items[i]);
	free(map->items);
	hash_free(&map->table);
	*map = (struct map){ 0 };
}

static struct hash_slot *find_name(const struct name_index *index, const char *name, uint64_t hash)
{
	HASH_FOR_EACH(slot, &index->table, hash) {
		if (strcmp(index->names[slot->item], name) == 0)
			return slot;
	}
	return NULL;
}

void name_index_add(struct name_index *index, const char *name)
{
	uint64_t hash = hash_text(0, name);
	struct hash_slot *slot = find_name(index, name, hash);
	size_t item = index->count, name_count = item;

	*ARRAY_APPEND(index->names, name_count) = name;
	*ARRAY_APPEND(index->next, index->count) = slot ? slot->item : LOOKUP_NONE;
	if (slot)
		slot->item = (uint32_t)item;
	else
		hash_add(&index->table, hash, item);
}

size_t name_index_find(const struct name_index *index, const char *name)
{
	struct hash_slot *slot = index->count ? find_name(index, name, hash_text(0, name)) : NULL;

	return slot ? slot->item : LOOKUP_NONE;
}

void name_index_free(struct name_index *index)
{
	hash_free(&index->table);
	free(index->names);
	free(index->next);
	*index = (struct name_index){ 0 };
}

static int compare_addresses(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

void address_sort(void *items, size_t count, size_t size)
{
	for (size_t i = 1; i < count; i++) {
		const char *item = (const char *)items + i * size;

		if (compare_addresses(item - size, item) > 0) {
			qsort(items, count, size, compare_addresses);
			return;
		}
	}
}

size_t address_sort_unique(void *items, size_t count, size_t size)
{
	char *bytes = items;
	size_t kept = 0;

	address_sort(items, count, size);
	for (size_t i = 0; i < count; i++) {
		if (!kept || compare_addresses(bytes + (kept - 1) * size, bytes + i * size))
			memmove(bytes + kept++ * size, bytes + i * size, size);
	}
	return kept;
}
