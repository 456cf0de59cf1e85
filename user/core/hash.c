#include "core/hash.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "core/alloc.h"

#define FIRST_CAPACITY 16
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

static uint64_t fold(uint64_t a, uint64_t b)
{
	unsigned __int128 product = (unsigned __int128)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* From the random bytes that the kernel gives a program. Threads that race get the same. */
static uint64_t secret(void)
{
	static _Atomic uint64_t known;
	uint64_t value = atomic_load_explicit(&known, memory_order_relaxed), random[2];

	if (!value) {
		memcpy(random, (const void *)getauxval(AT_RANDOM), sizeof(random));
		value = fold(random[0], random[1]) | 1;
		atomic_store_explicit(&known, value, memory_order_relaxed);
	}
	return value;
}

uint64_t hash_number(uint64_t hash, uint64_t number)
{
	uint64_t key = secret();

	return fold(hash ^ key, number ^ key * GOLDEN_RATIO);
}

uint64_t hash_text(uint64_t hash, const char *text)
{
	size_t left = text ? strlen(text) : 0;
	uint64_t word;

	for (; left >= sizeof(word); left -= sizeof(word), text += sizeof(word)) {
		memcpy(&word, text, sizeof(word));
		hash = hash_number(hash, word);
	}
	for (word = 0; left; left--)
		word = word << 8 | (unsigned char)*text++;
	return hash_number(hash, word);
}

/* Mixed once more, since one multiplication leaves consecutive numbers in clusters. */
static uint32_t tag_of(uint64_t hash)
{
	return (uint32_t)fold(hash, GOLDEN_RATIO) | 1U << 31;
}

/* The first slot from `at` on that has the tag or is free. */
static struct hash_slot *probe(const struct hash_table *table, size_t at, uint32_t tag)
{
	for (;; at++) {
		struct hash_slot *slot = &table->slots[at & (table->capacity - 1)];

		if (!slot->tag || slot->tag == tag)
			return slot;
	}
}

struct hash_slot *hash_first(const struct hash_table *table, uint64_t hash)
{
	struct hash_slot *slot = table->count ? probe(table, tag_of(hash), tag_of(hash)) : NULL;

	return slot && slot->tag ? slot : NULL;
}

struct hash_slot *hash_next(const struct hash_table *table, const struct hash_slot *slot)
{
	struct hash_slot *next = probe(table, slot - table->slots + 1, slot->tag);

	return next->tag ? next : NULL;
}

void hash_add(struct hash_table *table, uint64_t hash, size_t item)
{
	if (2 * table->count >= table->capacity) {
		struct hash_table old = *table;

		table->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
		table->slots = alloc_zeroed(table->capacity, sizeof(*table->slots));
		for (size_t i = 0; i < old.capacity; i++) {
			if (old.slots[i].tag)
				*probe(table, old.slots[i].tag, 0) = old.slots[i];
		}
		free(old.slots);
	}
	*probe(table, tag_of(hash), 0) = (struct hash_slot){ tag_of(hash), (uint32_t)item };
	table->count++;
}

void hash_remove(struct hash_table *table, struct hash_slot *slot)
{
	size_t mask = table->capacity - 1, hole = slot - table->slots;

	/* A search ends at a free slot, so those that were pushed past this one move back. */
	for (size_t at = (hole + 1) & mask; table->slots[at].tag; at = (at + 1) & mask) {
		if (((at - table->slots[at].tag) & mask) >= ((at - hole) & mask)) {
			table->slots[hole] = table->slots[at];
			hole = at;
		}
	}
	table->slots[hole].tag = 0;
	table->count--;
}

void hash_free(struct hash_table *table)
{
	free(table->slots);
	*table = (struct hash_table){ 0 };
}
