/*
 * The hash table. It holds the numbers of items that its user keeps in an array, so a key can be
 * anything. `struct map` and `struct name_index` (lookup.h) are ready-made for integers and
 * strings.
 *
 * Keys come from untrusted files, so hashes depend on a secret that is new in each process. Nothing
 * else does: items are listed from the array.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct hash_slot {
	uint32_t tag; /* a part of the hash; 0 in a free slot */
	uint32_t item;
};

/* Zeroed, it is empty. */
struct hash_table {
	struct hash_slot *slots;
	size_t capacity, count;
};

/* Each adds one part of a key to the hash of the parts before it. Begin with 0. */
uint64_t hash_number(uint64_t hash, uint64_t number);
uint64_t hash_text(uint64_t hash, const char *text); /* which may be NULL */

/* Visits the slots that may hold the key with this hash. The loop's body compares the keys. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `slot` is the name that it declares */
#define HASH_FOR_EACH(slot, table, hash)                                                           \
	for (struct hash_slot *slot = hash_first(table, hash); (slot);                             \
	     (slot) = hash_next(table, slot))
/* NOLINTEND(bugprone-macro-parentheses) */
struct hash_slot *hash_first(const struct hash_table *table, uint64_t hash);
struct hash_slot *hash_next(const struct hash_table *table, const struct hash_slot *slot);

/* For a key that the table does not hold. Both move the slots. */
void hash_add(struct hash_table *table, uint64_t hash, size_t item);
void hash_remove(struct hash_table *table, struct hash_slot *slot);
void hash_free(struct hash_table *table);
