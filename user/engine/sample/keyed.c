#include "engine/sample/keyed.h"

#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

struct filter {
	htab_t table;
	bool (*keep)(void *item, void *context);
	void *context;
};

static hashval_t hash_key(const void *key)
{
	return iterative_hash(key, sizeof(struct key), 0);
}

static int is_same_key(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct key)) == 0;
}

void *keyed_find(const struct keyed *keyed, struct key key)
{
	return keyed->table ? htab_find(keyed->table, &key) : NULL;
}

void *keyed_add(struct keyed *keyed, struct key key, size_t size)
{
	struct key *item = alloc_zeroed(1, size);

	if (!keyed->table)
		keyed->table =
			htab_create_alloc(0, hash_key, is_same_key, free, alloc_zeroed, free);
	*item = key;
	*htab_find_slot(keyed->table, item, INSERT) = item;
	return item;
}

size_t keyed_count(const struct keyed *keyed)
{
	return keyed->table ? htab_elements(keyed->table) : 0;
}

static int filter_slot(void **slot, void *opaque)
{
	struct filter *filter = opaque;

	if (!filter->keep(*slot, filter->context))
		htab_clear_slot(filter->table, slot);
	return true;
}

void keyed_filter(struct keyed *keyed, bool (*keep)(void *item, void *context), void *context)
{
	if (keyed->table)
		htab_traverse(keyed->table, filter_slot,
			      &(struct filter){ keyed->table, keep, context });
}

void keyed_free(struct keyed *keyed)
{
	if (keyed->table)
		htab_delete(keyed->table);
	keyed->table = NULL;
}
