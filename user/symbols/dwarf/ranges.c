#include "symbols/dwarf/ranges.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "core/lookup.h"

/* Sorting them costs about as much as this many scans, and most get only a few look-ups. */
#define MAX_SCANS 64

/* The addresses from one range's start or end to the next such bound. */
struct cell {
	const struct item_range *owner;
	size_t next; /* itself while it has no owner; else a later cell, with none free between */
};

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t item)
{
	if (start < end)
		*ARRAY_APPEND(ranges->items, ranges->count) =
			(struct item_range){ start, end, item };
}

static size_t first_free(struct cell *cells, size_t at)
{
	while (cells[at].next != at) {
		cells[at].next = cells[cells[at].next].next;
		at = cells[at].next;
	}
	return at;
}

static struct cell *claim_cells(const struct ranges *ranges, const uint64_t *bounds, size_t count)
{
	struct cell *cells = alloc_zeroed(count, sizeof(*cells));

	for (size_t i = 0; i < count; i++)
		cells[i].next = i;
	for (size_t i = 0; i < ranges->count; i++) {
		const struct item_range *range = &ranges->items[i];

		for (size_t at = first_free(cells, ADDRESS_FLOOR(bounds, count, range->start));
		     bounds[at] < range->end; at = first_free(cells, at))
			cells[at] = (struct cell){ range, at + 1 };
	}
	return cells;
}

/* Makes them rise, and keeps them apart. */
static void flatten(struct ranges *ranges)
{
	uint64_t *bounds = alloc_zeroed(2 * ranges->count, sizeof(*bounds));
	struct ranges apart = { .scans = ranges->scans };

	for (size_t i = 0; i < ranges->count; i++) {
		bounds[2 * i] = ranges->items[i].start;
		bounds[2 * i + 1] = ranges->items[i].end;
	}

	size_t count = ADDRESS_SORT_UNIQUE(bounds, 2 * ranges->count);
	struct cell *cells = claim_cells(ranges, bounds, count);

	for (size_t i = 0; i + 1 < count; i++) {
		if (cells[i].owner)
			ranges_add(&apart, bounds[i], bounds[i + 1], cells[i].owner->item);
	}
	free(cells);
	free(bounds);
	free(ranges->items);
	*ranges = apart;
}

static const struct item_range *scan(const struct ranges *ranges, uint64_t vaddr)
{
	for (size_t i = 0; i < ranges->count; i++) {
		if (vaddr - ranges->items[i].start < ranges->items[i].end - ranges->items[i].start)
			return &ranges->items[i];
	}
	return NULL;
}

bool ranges_find(struct ranges *ranges, uint64_t vaddr, uint64_t *item)
{
	if (ranges->scans < MAX_SCANS && ++ranges->scans == MAX_SCANS)
		flatten(ranges);

	const struct item_range *range =
		ranges->scans < MAX_SCANS ? scan(ranges, vaddr)
					  : ADDRESS_RANGE(ranges->items, ranges->count, vaddr);

	if (range)
		*item = range->item;
	return range;
}
