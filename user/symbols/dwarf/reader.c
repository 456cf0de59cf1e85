#include "symbols/dwarf/reader.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "symbols/dwarf/functions.h"
#include "symbols/dwarf/lines.h"
#include "symbols/dwarf/units.h"
#include "symbols/elf/debug_info.h"
#include "symbols/elf/debug_parts.h"

#define FIRST_STEPS ((int64_t)1 << 20)

static void read_file(struct dwarf_file *file, const struct elf_file *elf)
{
	units_find_sections(file, elf, false);
	units_read(file, false);
}

static void read_shared(struct dwarf *dwarf, const struct elf_file *elf)
{
	const char *path;
	const struct elf_file *shared = debug_parts_shared(dwarf->image, elf, &path);

	if (shared)
		read_file(&dwarf->shared, shared);
	else if (path)
		units_note_problem(dwarf,
				   alloc_printf("does not tell its inlined functions' names "
						"without %s, which is missing or from another "
						"build: install all of its debug package",
						path));
}

/*
 * By the units' own ranges, since .debug_aranges may be missing, or cover only some of them. Each
 * unit that had a copy of an inline function may claim it, and the linker kept the first.
 */
static void find_units(struct dwarf *dwarf)
{
	struct die root;

	for (size_t i = 0; i < dwarf->main.unit_count; i++) {
		struct unit *unit = &dwarf->main.units[i];

		if (die_at(unit, unit->root_offset, &root))
			die_add_ranges(&root, &dwarf->unit_ranges, i);
	}
}

struct dwarf *dwarf_open(struct image *image)
{
	struct dwarf *dwarf = alloc_zeroed(1, sizeof(*dwarf));

	dwarf->image = image;
	dwarf->main.dwarf = dwarf->shared.dwarf = dwarf->package.dwarf = dwarf;
	dwarf->steps_left = FIRST_STEPS;
	if (debug_info_exists(image) && dwarf_is_sound(dwarf)) {
		read_file(&dwarf->main, debug_info_file(image));
		read_shared(dwarf, debug_info_file(image));
		find_units(dwarf);
	}
	return dwarf;
}

static void close_file(struct dwarf_file *file)
{
	for (size_t i = 0; i < file->unit_count; i++) {
		line_table_free(file->units[i].lines);
		unit_forget_index(&file->units[i]);
	}
	free(file->units);
	abbreviations_free(&file->abbreviations);
	elf_file_close(&file->elf);
}

void dwarf_close(struct dwarf *dwarf)
{
	if (!dwarf)
		return;
	for (size_t i = 0; i < dwarf->split_files.count; i++)
		close_file(&((struct split_file *)dwarf->split_files.items[i])->file);
	map_free(&dwarf->split_files);
	close_file(&dwarf->main);
	close_file(&dwarf->shared);
	close_file(&dwarf->package);
	free(dwarf->unit_ranges.items);
	free(dwarf->problem);
	free(dwarf);
}

struct unit *dwarf_unit_at(struct dwarf *dwarf, uint64_t vaddr)
{
	uint64_t index;

	return ranges_find(&dwarf->unit_ranges, vaddr, &index) ? &dwarf->main.units[index] : NULL;
}

void dwarf_allow(struct dwarf *dwarf, uint64_t steps)
{
	if (dwarf->steps_left >= 0)
		dwarf->steps_left += (int64_t)steps;
}

bool dwarf_is_sound(struct dwarf *dwarf)
{
	const char *why = NULL;

	if (!debug_info_is_intact(dwarf->image) || !elf_file_is_intact(&dwarf->package.elf))
		why = "has debug information that was overwritten while in use";
	else if (dwarf->steps_left < 0)
		why = "has debug information that is damaged: it takes too much work for its size";
	if (!why)
		return true;
	free(dwarf->problem);
	dwarf->problem = alloc_string(why);
	dwarf->steps_left = -1;
	return false;
}

const char *dwarf_problem(const struct dwarf *dwarf)
{
	return dwarf->problem;
}
