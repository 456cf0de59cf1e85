#include "symbols/elf/debug_names.h"

#include <dwarf.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "symbols/elf/debug_info.h"
#include "symbols/elf/image_parts.h"

#define MAX_DEPTH 64

struct debug_names {
	struct name_index index; /* item i is entries[i] */
	Dwarf_Die *entries;
	size_t count;
	struct map units; /* those that have been read */
	bool has_all;
};

const char *debug_names_key(const char *qualified)
{
	const char *key = qualified;

	for (const char *at = qualified; *at && *at != '<'; at++) {
		if (*at == ':' || *at == '.')
			key = at + 1;
	}
	return key;
}

static bool is_struct(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static void add_children(struct debug_names *names, Dwarf_Die *parent, const char **position,
			 int depth)
{
	Dwarf_Die die;

	if (depth > MAX_DEPTH || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		/* Entries only move forward, whatever a damaged file says. */
		if ((const char *)die.addr <= *position)
			return;
		*position = die.addr;

		bool is_wanted = tag == DW_TAG_variable ||
				 (is_struct(tag) && !dwarf_hasattr(&die, DW_AT_declaration));
		const char *name = is_wanted ? dwarf_diename(&die) : NULL;

		if (name) {
			*ARRAY_APPEND(names->entries, names->count) = die;
			name_index_add(&names->index, debug_names_key(name));
		}
		if (tag == DW_TAG_namespace || tag == DW_TAG_module || is_struct(tag))
			add_children(names, &die, position, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void add_unit(struct debug_names *names, Dwarf_Die *unit)
{
	const char *position = unit->addr;
	struct key key = { (uintptr_t)unit->addr, 0 };

	if (map_find(&names->units, key))
		return;
	map_add(&names->units, key, sizeof(key));
	add_children(names, unit, &position, 0);
}

static void add_units(struct debug_names *names, Dwarf *dwarf)
{
	Dwarf_Die unit;

	for (Dwarf_CU *cu = NULL;
	     dwarf && dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL) == 0;) {
		if (unit.addr)
			add_unit(names, &unit);
	}
}

static const struct debug_names *names_of(struct image *image, Dwarf_Die *unit)
{
	if (!image->debug_names)
		image->debug_names = alloc_zeroed(1, sizeof(*image->debug_names));

	struct debug_names *names = image->debug_names;

	if (unit) {
		add_unit(names, unit);
	} else if (!names->has_all) {
		add_units(names, debug_info_dwarf(image, false));
		add_units(names, debug_info_dwarf(image, true));
		names->has_all = true;
	}
	return names;
}

Dwarf_Die *debug_names_find(struct image *image, Dwarf_Die *unit, const char *name, size_t *count)
{
	const struct debug_names *names = names_of(image, unit);
	Dwarf_Die *found = NULL;

	*count = 0;
	for (size_t i = name_index_find(&names->index, name); i != LOOKUP_NONE;
	     i = names->index.next[i]) {
		if (!unit || names->entries[i].cu == unit->cu)
			*ARRAY_APPEND(found, *count) = names->entries[i];
	}
	return found;
}

const char **debug_names_of_variables(struct image *image, size_t *count)
{
	const struct debug_names *names = names_of(image, NULL);
	const char **found = NULL;

	*count = 0;
	for (size_t i = 0; i < names->count; i++) {
		const char *name = dwarf_tag(&names->entries[i]) == DW_TAG_variable
					   ? dwarf_diename(&names->entries[i])
					   : NULL;

		if (name)
			*ARRAY_APPEND(found, *count) = name;
	}
	return found;
}

void debug_names_free(struct debug_names *names)
{
	if (!names)
		return;
	name_index_free(&names->index);
	map_free(&names->units);
	free(names->entries);
	free(names);
}
