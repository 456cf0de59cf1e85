/* Ranges of addresses that may overlap, and which item each address belongs to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct item_range {
	uint64_t start, end;
	uint64_t item;
};

/* Zeroed, it is empty. */
struct ranges {
	struct item_range *items;
	size_t count;
	unsigned scans;
};

/* Only before the first look-up. An empty range is left out. */
void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t item);
/* Of those that hold the address, the one that was added first. */
bool ranges_find(struct ranges *ranges, uint64_t vaddr, uint64_t *item);
