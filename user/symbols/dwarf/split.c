#include "symbols/dwarf/split.h"

#include <stdlib.h>
#include <sys/stat.h>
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

static struct dwarf_file *add_file(struct dwarf *dwarf, struct key key)
{
	struct split_file *split = map_add(&dwarf->split_files, key, sizeof(*split));

	split->file.dwarf = dwarf;
	return &split->file;
}

/* Gives the file that row's share of the package's sections. */
static void take_share(struct dwarf_file *file, const struct package_index *index, uint64_t row)
{
	memcpy(file->sections, file->dwarf->package.sections, sizeof(file->sections));
	for (uint64_t i = 0; i < index->column_count && dwarf_spend(file->dwarf, 1); i++) {
		uint64_t kind_at = INDEX_HEADER_BYTES + 12 * index->slot_count + 4 * i;
		uint64_t offset_at = kind_at + 4 * index->column_count * row;
		uint64_t size_at = offset_at + 4 * index->column_count * index->row_count;
		struct bytes *section = section_in_column(file, index->version,
							  bytes_number(index->bytes, kind_at, 4));

		if (section)
			*section = bytes_slice(*section, bytes_number(index->bytes, offset_at, 4),
					       bytes_number(index->bytes, size_at, 4));
	}
}

/* False if the file does not have the skeleton's split unit. */
static bool link_units(struct unit *skeleton, const struct dwarf_file *file)
{
	for (size_t i = 0; i < file->unit_count && dwarf_spend(file->dwarf, 1); i++) {
		struct unit *split = &file->units[i];

		if (split->split_id != skeleton->split_id || split->skeleton)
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
	return false;
}

static bool link_in_package(struct unit *skeleton)
{
	struct dwarf *dwarf = skeleton->file->dwarf;
	struct dwarf_file *package = &dwarf->package;

	if (!dwarf->has_looked_for_package &&
	    debug_parts_open_package(dwarf->image, &package->elf)) {
		units_find_sections(package, &package->elf, true);
		dwarf->package_index =
			debug_section_bytes(&package->elf, "cu_index", &(const char *){ NULL });
	}
	dwarf->has_looked_for_package = true;

	struct bytes bytes = dwarf->package_index;
	struct package_index index = { bytes, bytes_number(bytes, 0, 2), bytes_number(bytes, 4, 4),
				       bytes_number(bytes, 8, 4), bytes_number(bytes, 12, 4) };
	struct key key = { 0, find_row(dwarf, &index, skeleton->split_id) };

	if (!key.second || map_find(&dwarf->split_files, key))
		return false;

	struct dwarf_file *file = add_file(dwarf, key);

	take_share(file, &index, key.second);
	units_read(file, true);
	return link_units(skeleton, file);
}

/* Each file is read once, however many units name it. After LTO it may hold them all. */
static bool link_in_dwo(void *context, struct elf_file *elf)
{
	struct unit *skeleton = context;
	struct dwarf *dwarf = skeleton->file->dwarf;
	struct stat status;

	if (!debug_section(elf, "info.dwo") || fstat(elf->fd, &status) != 0)
		return false;

	struct key key = { status.st_dev, status.st_ino };
	const struct split_file *known = map_find(&dwarf->split_files, key);

	if (known || dwarf->split_files.count >= MAX_SPLIT_FILES)
		return known && link_units(skeleton, &known->file);

	struct dwarf_file *file = add_file(dwarf, key);

	/* A program may have more of them than pmbpf has descriptors. The mapping stays. */
	close(elf->fd);
	elf->fd = -1;
	file->elf = *elf;
	*elf = (struct elf_file){ 0 };
	units_find_sections(file, &file->elf, true);
	units_read(file, true);
	return link_units(skeleton, file);
}

static void find_split(struct unit *skeleton)
{
	struct dwarf *dwarf = skeleton->file->dwarf;
	const char *folder = attribute_string(unit_attribute(skeleton, DW_AT_comp_dir));
	const char *name = attribute_string(unit_attribute(
		skeleton, skeleton->version < 5 ? DW_AT_GNU_dwo_name : DW_AT_dwo_name));
	struct elf_file elf = { 0 };

	if (name && !link_in_package(skeleton) &&
	    !debug_parts_open(dwarf->image, folder, name, link_in_dwo, skeleton, &elf))
		units_note_problem(
			dwarf,
			alloc_printf(
				"does not tell its inlined functions without %s, which is "
				"missing or from another build: put the .dwo files, or %s.dwp, "
				"beside it",
				name, image_info(dwarf->image)->file_name));
	elf_file_close(&elf);
}

struct unit *unit_with_entries(struct unit *unit)
{
	if (unit->split_id && !unit->has_looked_for_split)
		find_split(unit);
	unit->has_looked_for_split = true;
	return unit->split ? unit->split : unit;
}
