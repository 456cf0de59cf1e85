/* What starts.c, which checks the names in known functions, shares with starts_gaps.c. */
#pragma once

#include <inttypes.h>

#include "code/code.h"
#include "core/alloc.h"
#include "symbols/elf/fit.h"
#include "symbols/elf/nm.h"
#include "symbols/names/name.h"

struct check {
	struct code *code;
	struct code_names *names;
	struct extent *extents; /* from the unwind table and the file's own symbols, rising */
	size_t extent_count;
	uint64_t *called; /* the starts that are known in the gaps between those */
	size_t called_count;
};

/* Decodes the gaps that hold names, and completes and sorts `called`. See starts_check(). */
char *check_in_gaps(struct check *check);
/* From the end of the extent before the address, or around it, to the start of the next. */
struct image_range check_gap_around(const struct check *check, uint64_t vaddr);

static inline const struct extent *check_extent_at(const struct check *check, uint64_t vaddr)
{
	return check->extents ? ADDRESS_RANGE(check->extents, check->extent_count, vaddr) : NULL;
}

static inline struct code_name *check_name_at(const struct check *check, uint64_t vaddr)
{
	return ADDRESS_FIND(check->names->items, check->names->count, vaddr);
}

/* These two give the first above the address, or UINT64_MAX. LOOKUP_NONE + 1 is 0. */
static inline uint64_t check_next_name(const struct check *check, uint64_t vaddr)
{
	size_t next = ADDRESS_FLOOR(check->names->items, check->names->count, vaddr) + 1;

	return next < check->names->count ? check->names->items[next].vaddr : UINT64_MAX;
}

static inline uint64_t check_next_called(const struct check *check, uint64_t vaddr)
{
	size_t next = ADDRESS_FLOOR(check->called, check->called_count, vaddr) + 1;

	return next < check->called_count ? check->called[next] : UINT64_MAX;
}

static inline bool check_is_cold(const struct check *check, const struct code_name *name)
{
	const struct symbol symbol = { .vaddr = name->vaddr,
				       .name = name->name,
				       .is_demangled = nm_is_demangled(name->name) };

	return name_kind_of(check->code->image, &symbol) == NAME_COLD;
}

static inline char *check_say_place(const struct code_name *name, const char *place)
{
	return alloc_printf("it puts %s at 0x%" PRIx64 ", %s", name->name, name->vaddr, place);
}

static inline char *check_say_size(const struct code_name *name, uint64_t size)
{
	return alloc_printf("it gives %s at 0x%" PRIx64 " %" PRIu64
			    " bytes, and the function there has %" PRIu64,
			    name->name, name->vaddr, name->size, size);
}
