#include "core/lookup.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

struct name_bucket {
	const char *name;
	uint32_t hash;
	uint32_t latest;
};

static uint32_t hash_name(const char *name)
{
	return iterative_hash(name, strlen(name), 0);
}

static struct name_bucket *find_bucket(const struct name_index *index, const char *name,
				       uint32_t hash)
{
	for (size_t at = hash;; at++) {
		struct name_bucket *bucket = &index->buckets[at & (index->capacity - 1)];

		if (!bucket->name || (bucket->hash == hash && strcmp(bucket->name, name) == 0))
			return bucket;
	}
}

static void grow(struct name_index *index)
{
	struct name_bucket *old = index->buckets;
	size_t old_capacity = index->capacity;

	index->capacity = old_capacity ? 4 * old_capacity : 64;
	index->buckets = alloc_zeroed(index->capacity, sizeof(*old));
	for (size_t i = 0; i < old_capacity; i++) {
		if (old[i].name)
			*find_bucket(index, old[i].name, old[i].hash) = old[i];
	}
	free(old);
}

void name_index_add(struct name_index *index, const char *name)
{
	if (2 * index->name_count >= index->capacity)
		grow(index);

	uint32_t hash = hash_name(name);
	struct name_bucket *bucket = find_bucket(index, name, hash);
	size_t item = index->count;

	*ARRAY_APPEND(index->next, index->count) = bucket->name ? bucket->latest : LOOKUP_NONE;
	index->name_count += !bucket->name;
	*bucket = (struct name_bucket){ name, hash, (uint32_t)item };
}

size_t name_index_find(const struct name_index *index, const char *name)
{
	if (!index->count)
		return LOOKUP_NONE;

	const struct name_bucket *bucket = find_bucket(index, name, hash_name(name));
	return bucket->name ? bucket->latest : LOOKUP_NONE;
}

void name_index_free(struct name_index *index)
{
	free(index->buckets);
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
