/* Where the patch engine's mappings go, against a search of every place. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "target/tracee_proc.h"

#define UNIT (16 * LARGEST_PAGE_BYTES)
#define UNITS 400
/* pmbpf leaves this much more to a stack than its limit. */
#define GUARD_UNITS 16

struct layout {
	struct address_space space;
	bool is_barred[UNITS];
};

static unsigned seed = 1;

static uint64_t below(uint64_t limit)
{
	return (uint64_t)rand_r(&seed) % limit;
}

static void bar(struct layout *layout, uint64_t start, uint64_t end)
{
	while (start < end)
		layout->is_barred[start++] = true;
}

/* The heap may take all that lies above its start, since these addresses are few. */
static struct layout random_layout(bool bars_heap)
{
	uint64_t limit = 1 + below(40), heap = 1 + below(UNITS), at = 1 + below(20);
	struct layout layout = { .space = { .heap_start = heap * UNIT,
					    .stack_limit_bytes = limit * UNIT } };

	for (uint64_t size; (size = 1 + below(9)) + at < UNITS - 70; at += size + below(12)) {
		*ARRAY_APPEND(layout.space.areas, layout.space.count) =
			(struct area){ .start = at * UNIT, .end = (at + size) * UNIT };
		bar(&layout, at, at + size);
	}
	*ARRAY_APPEND(layout.space.areas, layout.space.count) =
		(struct area){ .start = (UNITS - 1) * UNIT, .end = UNITS * UNIT, .is_stack = true };
	bar(&layout, 0, 1);
	bar(&layout, UNITS - limit - GUARD_UNITS, UNITS);
	bar(&layout, bars_heap ? heap : UNITS, UNITS);
	return layout;
}

static bool fits(const struct layout *layout, const struct room_request *room, uint64_t start)
{
	bool is_free = start >= room->lowest && start + room->size <= room->highest;

	for (uint64_t at = start; is_free && at < start + room->size; at += UNIT)
		is_free = at / UNIT < UNITS && !layout->is_barred[at / UNIT];
	return is_free;
}

static void the_nearest_place_is_taken_that_no_heap_or_stack_would_grow_into(void **state)
{
	(void)state;
	for (int i = 0; i < 2000; i++) {
		bool heap_is_unused = i % 2;
		struct layout layout = random_layout(!heap_is_unused);

		for (int claims = 0; claims < 3; claims++) {
			struct room_request room = { (1 + below(12)) * UNIT, below(UNITS) * UNIT,
						     below(UNITS / 2) * UNIT,
						     below(2 * (uint64_t)UNITS) * UNIT,
						     heap_is_unused };
			uint64_t found = address_space_claim(&layout.space, &room);

			assert_true(!found || fits(&layout, &room, found));
			for (uint64_t at = 0; at < UNITS * UNIT; at += UNIT)
				assert_true(!fits(&layout, &room, at) ||
					    (found && labs((long)(found - room.near)) <=
							      labs((long)(at - room.near))));
			bar(&layout, found / UNIT, found ? (found + room.size) / UNIT : 0);
		}
		address_space_free(&layout.space);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_nearest_place_is_taken_that_no_heap_or_stack_would_grow_into),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
