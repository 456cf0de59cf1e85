/* The containers against plain arrays, on seeded random steps and on patterned keys. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "core/alloc.h"
#include "core/lookup.h"

#define SEEDS 20
#define STEPS 5000
#define KEYS 300
#define MANY 20000

struct item {
	struct key key;
	int value;
};

static void a_map_holds_what_an_array_by_key_does(void **state)
{
	(void)state;
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		struct item *model[KEYS] = { 0 };
		struct map map = { 0 };
		unsigned random = seed;
		size_t count = 0;

		for (int step = 0; step < STEPS; step++) {
			int at = rand_r(&random) % (int)(1 + KEYS * seed / SEEDS);
			struct key key = { at / 7, (uint64_t)(at % 7) << 60 };

			assert_ptr_equal(map_find(&map, key), model[at]);
			if (!model[at]) {
				model[at] = map_add(&map, key, sizeof(struct item));
				assert_int_equal(model[at]->value, 0);
				model[at]->value = at;
				count++;
			} else if (rand_r(&random) % 2) {
				map_remove(&map, model[at]);
				model[at] = NULL;
				count--;
			}
			assert_int_equal(map.count, count);
		}
		for (size_t i = map.count; i--;) {
			struct item *item = map.items[i];

			assert_ptr_equal(item, model[item->value]);
			model[item->value] = NULL;
			if (item->value % 2)
				map_remove(&map, item);
		}
		for (int at = 0; at < KEYS; at++)
			assert_null(model[at]);
		map_free(&map);
	}
}

static void items_with_one_hash_are_all_visited_until_they_are_removed(void **state)
{
	(void)state;
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		struct hash_table table = { 0 };
		bool model[KEYS] = { 0 };
		unsigned random = seed;

		for (int step = 0; step < STEPS; step++) {
			uint32_t item = rand_r(&random) % KEYS;
			uint64_t hash = seed * KEYS + item % 9;
			struct hash_slot *found = NULL;

			HASH_FOR_EACH(slot, &table, hash) {
				assert_true(model[slot->item]);
				found = slot->item == item ? slot : found;
			}
			assert_int_equal(found != NULL, model[item]);
			if (found)
				hash_remove(&table, found);
			else
				hash_add(&table, hash, item);
			model[item] = !found;
		}
		hash_free(&table);
	}
}

static void a_name_leads_to_all_its_items_from_the_latest(void **state)
{
	(void)state;
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		struct name_index index = { 0 };
		char names[KEYS][20] = { 0 };
		unsigned random = seed;

		for (size_t count = 0; count < KEYS; count++) {
			for (int i = rand_r(&random) % 20; i--;)
				names[count][i] = rand_r(&random) % 8 ? 'a' : '\xff';

			size_t found = name_index_find(&index, names[count]);
			for (size_t i = count; i--;) {
				if (strcmp(names[i], names[count]) == 0) {
					assert_int_equal(found, i);
					found = index.next[found];
				}
			}
			assert_int_equal(found, LOOKUP_NONE);
			name_index_add(&index, names[count]);
		}
		name_index_free(&index);
	}
}

/* Linear probing at half load puts an item half a slot from its place, on average (Knuth). */
static void expect_short_searches(struct hash_table *table)
{
	size_t distance = 0;

	for (size_t i = 0; i < table->capacity; i++) {
		if (table->slots[i].tag)
			distance += (i - table->slots[i].tag) & (table->capacity - 1);
	}
	assert_in_range(distance, 0, table->count);
	hash_free(table);
}

static void patterned_keys_spread_like_random_ones(void **state)
{
	struct hash_table table = { 0 };

	(void)state;
	for (int shift = 0; shift <= 48; shift += 4) {
		for (uint64_t i = 0; i < MANY; i++)
			hash_add(&table, hash_number(0, i << shift), i);
		expect_short_searches(&table);
		for (uint64_t i = 0; i < MANY; i++)
			hash_add(&table, hash_number(hash_number(0, i << shift), i << shift), i);
		expect_short_searches(&table);
	}
	/* Names that differ only in the order of their blocks, or in one bit of each. */
	for (int stride = 1; stride <= 8; stride++) {
		for (size_t i = 0; i < MANY; i++) {
			char name[128] = { 0 };

			memset(name, 'a', sizeof(name) - 1);
			for (int bit = 0; bit < 15; bit++)
				((uint8_t *)name)[bit * stride + stride - 1] |= (i >> bit & 1) << 7;
			hash_add(&table, hash_text(0, name), i);
		}
		expect_short_searches(&table);
	}
}

static void any_array_on_the_heap_can_be_appended_to(void **state)
{
	(void)state;
	for (size_t first = 0; first < 200; first++) {
		size_t count = first, *items = alloc_zeroed(count, sizeof(*items));

		while (count < 3 * first + 2) {
			size_t *added = ARRAY_APPEND(items, count);

			assert_int_equal(*added, 0);
			*added = count;
		}
		for (size_t i = 0; i < count; i++)
			assert_int_equal(items[i], i < first ? 0 : i + 1);
		free(items);
	}
}

static void appending_copies_each_element_a_few_times_even_if_the_count_is_lowered(void **state)
{
	size_t count = 0, copied = 0, appends = 0, *items = NULL;

	(void)state;
	while (count < MANY) {
		for (int i = 0; i < 4; i++, appends++) {
			uintptr_t before = (uintptr_t)items;

			*ARRAY_APPEND(items, count) = 1;
			copied += (uintptr_t)items != before ? count : 0;
		}
		count -= 3;
	}
	assert_in_range(copied, 0, appends);
	free(items);
}

static void sorting_keeps_each_address_once_and_only_those_are_found(void **state)
{
	struct {
		uint64_t vaddr, twice;
	} items[KEYS];

	(void)state;
	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		size_t count = (seed - 1) * KEYS / SEEDS, distinct = 0;
		bool is_held[KEYS] = { 0 };
		unsigned random = seed;

		for (size_t i = 0; i < count; i++) {
			uint64_t vaddr = rand_r(&random) % KEYS;

			items[i].vaddr = vaddr;
			items[i].twice = 2 * vaddr;
			is_held[vaddr] = true;
		}
		count = ADDRESS_SORT_UNIQUE(items, count);
		for (uint64_t vaddr = 0; vaddr < KEYS; vaddr++) {
			assert_ptr_equal(ADDRESS_FIND(items, count, vaddr),
					 is_held[vaddr] ? &items[distinct] : NULL);
			if (is_held[vaddr])
				assert_int_equal(items[distinct++].twice, 2 * vaddr);
		}
		assert_int_equal(count, distinct);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_map_holds_what_an_array_by_key_does),
		cmocka_unit_test(items_with_one_hash_are_all_visited_until_they_are_removed),
		cmocka_unit_test(a_name_leads_to_all_its_items_from_the_latest),
		cmocka_unit_test(patterned_keys_spread_like_random_ones),
		cmocka_unit_test(any_array_on_the_heap_can_be_appended_to),
		cmocka_unit_test(
			appending_copies_each_element_a_few_times_even_if_the_count_is_lowered),
		cmocka_unit_test(sorting_keeps_each_address_once_and_only_those_are_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
