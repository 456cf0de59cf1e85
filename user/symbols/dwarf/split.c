#include "symbols/dwarf/split.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/alloc.h"
#include "symbols/dwarf/units.h"
#include "symbols/elf/debug_parts.h"
#include "symbols/elf/debug_sections.h"

/* Each takes two of the 65,530 mappings that a process may have. */
#define MAX_SPLIT_FILES 16384
#define INDEX_HEADER_BYTES 16

/* A package's .debug_cu_index: a hash table of rows, and each row's offsets and sizes. */
struct package_index {
	struct bytes bytes;
	uint64_t version, column_count, row_count, slot_count;
};

/* Rows count from 1. Returns 0 if the package lacks the unit. */
static uint64_t find_row(struct dwarf *dwarf, const struct package_index *index, uint64_t id)
{
	uint64_t mask = index->slot_count - 1, step = (id >> 32 & mask) | 1;
	uint64_t rows_offset = INDEX_HEADER_BYTES + 8 * index->slot_count;

	for (uint64_t i = 0; i < index->slot_count && dwarf_spend(dwarf, 1); i++) {
		uint64_t slot = (id + i * step) & mask;
		uint64_t row = bytes_number(index->bytes, rows_offset + 4 * slot, 4);

		if (!row || bytes_number(index->bytes, INDEX_HEADER_BYTES + 8 * slot, 8) == id)
			return row;
	}
	return 0;
}

static struct bytes *section_in_column(struct dwarf_file *file, uint64_t version, uint64_t kind)
{
	switch (kind) {
	case DW_SECT_INFO:
		return &file->sections[DEBUG_INFO];
	case DW_SECT_ABBREV:
		return &file->sections[DEBUG_ABBREV];
	case DW_SECT_STR_OFFSETS:
		return &file->sections[DEBUG_STR_OFFSETS];
	case DW_SECT_RNGLISTS:
		return version == 5 ? &file->sections[DEBUG_RNGLISTS] : NULL;
	default:
		return NULL;
	}
}

/* Narrows the package's sections to the unit's share of them. */
static bool take_share(struct dwarf_file *file, uint64_t id)
{
	struct dwarf *dwarf = file->dwarf;
	struct bytes bytes =
		debug_section_bytes(&dwarf->package, "cu_index", &(const char *){ NULL });
	struct package_index index = { bytes, bytes_number(bytes, 0, 2), bytes_number(bytes, 4, 4),
				       bytes_number(bytes, 8, 4), bytes_number(bytes, 12, 4) };
	uint64_t row = find_row(dwarf, &index, id);

	if (!row)
		return false;
	units_find_sections(file, &dwarf->package, true);
	for (uint64_t i = 0; i < index.column_count && dwarf_spend(dwarf, 1); i++) {
		uint64_t kind_at = INDEX_HEADER_BYTES + 12 * index.slot_count + 4 * i;
		uint64_t offset_at = kind_at + 4 * index.column_count * row;
		uint64_t size_at = offset_at + 4 * index.column_count * index.row_count;
		struct bytes *section =
			section_in_column(file, index.version, bytes_number(bytes, kind_at, 4));

		if (section)
			*section = bytes_slice(*section, bytes_number(bytes, offset_at, 4),
					       bytes_number(bytes, size_at, 4));
	}
	return true;
}

struct search {
	struct unit *skeleton;
	struct dwarf_file *file;
};

/* Links the two units, or leaves the file empty again. */
static bool holds_unit(const struct search *search)
{
	struct unit *skeleton = search->skeleton;
	struct dwarf_file *file = search->file;
	int64_t steps_before = file->dwarf->steps_left;

	units_read(file, true);
	for (size_t i = 0; i < file->unit_count; i++) {
		struct unit *split = &file->units[i];

		if (split->split_id != skeleton->split_id)
			continue;
		split->skeleton = skeleton;
		split->addresses = skeleton->addresses;
		split->base_vaddr = skeleton->base_vaddr;
		if (split->version < 5) {
			split->range_lists = skeleton->range_lists;
			split->range_base = unit_attribute(skeleton, DW_AT_GNU_ranges_base).value;
		}
		skeleton->split = split;
		return true;
	}
	/* The wrong file earns no allowance, however often it is named. */
	file->dwarf->steps_left = steps_before - (int64_t)file->unit_count;
	abbreviations_free(&file->abbreviations);
	free(file->units);
	*file = (struct dwarf_file){ .dwarf = file->dwarf };
	return false;
}

static bool is_right_dwo(void *context, const struct elf_file *elf)
{
	const struct search *search = context;

	units_find_sections(search->file, elf, true);
	return holds_unit(search);
}

static bool find_in_package(const struct search *search)
{
	struct dwarf *dwarf = search->file->dwarf;

	if (!dwarf->has_looked_for_package)
		debug_parts_open_package(dwarf->image, &dwarf->package);
	dwarf->has_looked_for_package = true;
	return take_share(search->file, search->skeleton->split_id) && holds_unit(search);
}

static bool find_in_dwo(struct search *search, const char *name)
{
	struct dwarf *dwarf = search->file->dwarf;
	const char *folder = attribute_string(unit_attribute(search->skeleton, DW_AT_comp_dir));
	struct elf_file elf = { 0 };

	if (dwarf->split_count >= MAX_SPLIT_FILES ||
	    !debug_parts_open(dwarf->image, folder, name, is_right_dwo, search, &elf))
		return false;
	/* A program may have more of them than pmbpf has descriptors. The mapping stays. */
	close(elf.fd);
	elf.fd = -1;
	search->file->elf = elf;
	return true;
}

static void find_split(struct unit *skeleton)
{
	struct dwarf *dwarf = skeleton->file->dwarf;
	const char *name = attribute_string(unit_attribute(
		skeleton, skeleton->version < 5 ? DW_AT_GNU_dwo_name : DW_AT_dwo_name));

	if (!name)
		return;

	struct search search = { skeleton, alloc_zeroed(1, sizeof(*search.file)) };

	search.file->dwarf = dwarf;
	if (find_in_package(&search) || find_in_dwo(&search, name)) {
		*ARRAY_APPEND(dwarf->splits, dwarf->split_count) = search.file;
		return;
	}
	free(search.file);
	units_note_problem(
		dwarf, alloc_printf("does not tell its inlined functions without %s, which is "
				    "missing or from another build: put the .dwo files, or %s.dwp, "
				    "beside it",
				    name, image_info(dwarf->image)->file_name));
}

struct unit *unit_with_entries(struct unit *unit)
{
	if (unit->split_id && !unit->has_looked_for_split)
		find_split(unit);
	unit->has_looked_for_split = true;
	return unit->split ? unit->split : unit;
}
