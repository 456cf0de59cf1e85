/* The regions that <pmbpf/cycle_counter.h> has marked in a file, as its notes claim them. */
#pragma once

#include "symbols/elf/image.h"

/* Nothing here has looked at the instruction, which the planner must. */
struct marker {
	uint64_t vaddr;
	size_t region;
	bool is_begin;
};

/* One name in one source file. Inlined copies of it are the same region. */
struct region {
	char *name; /* `:label`, or its function's */
	char *file; /* NULL if unknown */
	int line;
	size_t *markers; /* indexes, rising */
	size_t marker_count;
	uint64_t vaddr; /* where it first begins */
	bool has_end;
};

struct regions {
	struct region *items; /* by name */
	size_t count;
	struct marker *markers; /* by rising address */
	size_t marker_count;
};

void regions_read(struct image *image, struct regions *regions);
void regions_free(struct regions *regions);
bool regions_have_marker_at(const struct regions *regions, uint64_t vaddr);

/*
 * Whether a name or a glob of --region means this one. A label may go without its colon, and a C++
 * function without its scope or its arguments.
 */
bool region_is_named(const struct region *region, const char *pattern);
