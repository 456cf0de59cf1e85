/* The files and the units of an image's DWARF, as the readers in this folder share them. */
#pragma once

#include "core/lookup.h"
#include "symbols/dwarf/ranges.h"
#include "symbols/elf/elf_file.h"
#include "symbols/elf/image.h"

enum dwarf_section {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_SECTION_COUNT
};

struct unit {
	uint64_t offset, end, root_offset; /* in .debug_info */
	struct dwarf_file *file;
	struct abbreviations *abbreviations;
	unsigned version, offset_size;
	unsigned language; /* 0 if it does not say */
	uint64_t base_vaddr;
	uint64_t split_id;
	struct bytes addresses, string_offsets; /* each from the unit's base on */
	struct bytes range_lists;               /* the whole section */
	uint64_t range_base;
	struct unit *skeleton; /* of a split unit */

	/* These are read when first needed. */
	bool has_looked_for_split;
	struct unit *split;
	struct line_table *lines;
	struct unit_index *index;
};

/* A file, or one unit's share of a package. */
struct dwarf_file {
	struct dwarf *dwarf;
	struct bytes sections[DEBUG_SECTION_COUNT];
	struct unit *units; /* by offset */
	size_t unit_count;
	struct map abbreviations;
	struct elf_file elf; /* a .dwo file or a package; the image has the others */
};

struct split_file {
	struct key key; /* a .dwo file's device and inode, or 0 and a row of the package */
	struct dwarf_file file;
};

struct dwarf {
	struct image *image;
	struct dwarf_file main, shared, package;
	struct ranges unit_ranges; /* the items are indexes of `main.units` */
	bool has_looked_for_package;
	struct bytes package_index;
	struct map split_files;
	int64_t steps_left;
	char *problem;
};

/*
 * Entries can refer to the same long list or string any number of times. So every loop over a
 * file's data pays for its steps, from an allowance that grows with the data. False once that is
 * spent.
 */
static inline bool dwarf_spend(struct dwarf *dwarf, uint64_t steps)
{
	if (dwarf->steps_left >= 0)
		dwarf->steps_left -= (int64_t)steps;
	return dwarf->steps_left >= 0;
}

/* The length that a unit or a line table starts with, whose form tells the size of its offsets. */
static inline uint64_t read_initial_length(struct reader *reader, unsigned *offset_size)
{
	uint64_t length = read_number(reader, 4);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return length == UINT32_MAX ? read_number(reader, 8) : length;
}
