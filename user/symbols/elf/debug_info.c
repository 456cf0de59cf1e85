#include "symbols/elf/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/log.h"
#include "symbols/elf/debug_sections.h"
#include "symbols/elf/go_table.h"
#include "symbols/elf/image_parts.h"

#define SMALL_DEBUG_INFO_BYTES ((uint64_t)4 << 20)
#define MAX_DEPTH 200

struct function_die {
	uint64_t vaddr;
	Dwarf_Die die;
};

/* A compilation unit. Its entries are walked only when one of its functions is asked about. */
struct unit {
	Dwarf_Die die;
	bool has_functions, has_definitions;
	struct function_die *functions;
	size_t function_count;
};

struct unit_range {
	uint64_t start, end;
	size_t unit;
};

struct debug_info {
	Dwarf *dwarf, *shared;
	struct unit *units;
	size_t unit_count;
	struct unit_range *ranges;
	size_t range_count;
	struct definition *definitions; /* by address, once they are indexed */
	size_t definition_count;
	bool has_definition_index;
	struct name_index definitions_by_symbol;
};

struct walk {
	struct image *image;
	struct unit *unit;
	bool wants_definitions;
	const char *position; /* entries only move forward, whatever a damaged file says */
};

bool debug_info_is_in_image(const struct image *image)
{
	return debug_section(&image->file, "info");
}

const struct elf_file *debug_info_file(struct image *image)
{
	return debug_info_is_in_image(image) ? &image->file : &debug_files_find(image)->separate;
}

bool debug_info_exists(struct image *image)
{
	return debug_section(debug_info_file(image), "info") != NULL;
}

bool debug_info_is_small(struct image *image)
{
	const struct section *section = debug_section(debug_info_file(image), "info");

	return section && debug_section_size(section) <= SMALL_DEBUG_INFO_BYTES;
}

static Dwarf *begin_reading(const struct elf_file *file)
{
	debug_sections_give_to_libelf(file);
	return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

/* Left to itself, libdw would open the path in the file: outside the target's root, FIFO or not. */
static bool attach_shared(struct image *image, struct debug_info *info)
{
	const char *path;
	const void *id;
	ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &path, &id);

	if (id_size <= 0)
		return true;

	if (debug_files_find_shared(image, path, (struct bytes){ id, id_size }))
		info->shared = begin_reading(&image->debug.shared);
	if (!info->shared || dwelf_dwarf_gnu_debugaltlink(info->shared, &path, &id) > 0) {
		log_debug("ignoring the DWARF of %s: %s is missing", image->info.path, path);
		return false;
	}
	dwarf_setalt(info->dwarf, info->shared);
	return true;
}

static void read_units(const struct image *image, struct debug_info *info)
{
	Dwarf_CU *cu = NULL;
	Dwarf_Die die;
	uint8_t type;

	while (dwarf_get_units(info->dwarf, cu, &cu, NULL, &type, &die, NULL) == 0) {
		Dwarf_Addr base, start, end;

		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
			if (start && start < end && image_is_code(image, start))
				*ARRAY_APPEND(info->ranges, info->range_count) =
					(struct unit_range){ start, end, info->unit_count };
		}
		ARRAY_APPEND(info->units, info->unit_count)->die = die;
	}
	ADDRESS_SORT(info->ranges, info->range_count);
}

/* Before reading, to spare libdw the garbage; and after, to know whether to believe it. */
bool debug_info_is_intact(struct image *image)
{
	return image_is_intact(image) && elf_file_is_intact(debug_info_file(image)) &&
	       elf_file_is_intact(&image->debug.shared);
}

static struct debug_info *debug_info_of(struct image *image)
{
	if (image->debug_info)
		return image->debug_info;

	const struct elf_file *file = debug_info_file(image);
	struct debug_info *info = alloc_zeroed(1, sizeof(*info));

	image->debug_info = info;
	if (debug_info_exists(image) && debug_info_is_intact(image))
		info->dwarf = begin_reading(file);
	if (info->dwarf && attach_shared(image, info))
		read_units(image, info);
	return info;
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	for (size_t i = 0; i < info->unit_count; i++)
		free(info->units[i].functions);
	name_index_free(&info->definitions_by_symbol);
	free(info->definitions);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	free(info->units);
	free(info->ranges);
	free(info);
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static int number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) != 0)
		return 0;
	return (int)(value & INT32_MAX);
}

static void add_definition(struct walk *walk, Dwarf_Die *die, uint64_t vaddr)
{
	struct debug_info *info = walk->image->debug_info;

	/* An assembler describes each alias as a function. */
	if (dwarf_hasattr(die, DW_AT_declaration) ||
	    dwarf_srclang(&walk->unit->die) == DW_LANG_Mips_Assembler)
		return;

	const char *name = string_of(die, DW_AT_name), *symbol = string_of(die, DW_AT_linkage_name);

	if (!symbol)
		symbol = string_of(die, DW_AT_MIPS_linkage_name);
	if (name)
		*ARRAY_APPEND(info->definitions, info->definition_count) =
			(struct definition){ vaddr, name, symbol ? symbol : name };
}

/* A cold piece is a later range. */
static void add_function(struct walk *walk, Dwarf_Die *die)
{
	struct unit *unit = walk->unit;
	Dwarf_Addr base, start, end;
	uint64_t entry = 0;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		if (!start || !image_is_code(walk->image, start))
			continue;
		entry = entry ? entry : start;
		if (!unit->has_functions)
			*ARRAY_APPEND(unit->functions, unit->function_count) =
				(struct function_die){ start, *die };
	}
	if (walk->wants_definitions)
		add_definition(walk, die, entry);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static void walk_children(struct walk *walk, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth > MAX_DEPTH || dwarf_child(parent, &die) != 0)
		return;
	do {
		if ((const char *)die.addr <= walk->position)
			return;
		walk->position = die.addr;
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			add_function(walk, &die);
		walk_children(walk, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void walk_unit(struct image *image, struct unit *unit, bool wants_definitions)
{
	struct walk walk = { image, unit, wants_definitions, unit->die.addr };

	if (wants_definitions ? unit->has_definitions : unit->has_functions)
		return;
	walk_children(&walk, &unit->die, 0);
	ADDRESS_SORT(unit->functions, unit->function_count);
	unit->has_functions = true;
	unit->has_definitions |= wants_definitions;
}

static struct unit *unit_at(struct image *image, uint64_t vaddr)
{
	struct debug_info *info = debug_info_of(image);
	const struct unit_range *range = ADDRESS_RANGE(info->ranges, info->range_count, vaddr);

	return range && debug_info_is_intact(image) ? &info->units[range->unit] : NULL;
}

static Dwarf_Die *function_at(struct unit *unit, uint64_t vaddr)
{
	struct function_die *function = ADDRESS_FIND(unit->functions, unit->function_count, vaddr);

	return function ? &function->die : NULL;
}

/* dwarf_decl_file() takes file 0 for "none", but in DWARF 5 it is the unit's own source. */
static const char *declaring_file(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index;
	Dwarf_Half version;
	Dwarf_Die unit;
	Dwarf_Files *files;
	size_t count;

	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) != 0 ||
	    !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (index == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, &count) != 0)
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}

static const char *dwarf_source(struct image *image, uint64_t vaddr, int *line)
{
	struct unit *unit = unit_at(image, vaddr);

	if (!unit)
		return NULL;
	walk_unit(image, unit, false);

	Dwarf_Die *die = function_at(unit, vaddr);
	const char *file = die ? declaring_file(die) : NULL;

	if (file) {
		*line = number_of(die, DW_AT_decl_line);
		return file;
	}

	/* Assembly, and units whose entries are in a .dwo file, still have their lines here. */
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, vaddr);
	return row && dwarf_lineno(row, line) == 0 ? dwarf_linesrc(row, NULL, NULL) : NULL;
}

bool image_source(struct image *image, uint64_t vaddr, char **file, int *line)
{
	const struct go_function *go = go_function_at(image, vaddr);
	int number = 0;
	const char *path = go ? go_source(image, go, &number) : dwarf_source(image, vaddr, &number);

	*file = alloc_string(path);
	if (path && !(go ? image_is_intact(image) : debug_info_is_intact(image))) {
		free(*file);
		*file = NULL;
	}
	*line = *file ? number : 0;
	return *file != NULL;
}

static Dwarf_Die *find_function(struct image *image, uint64_t vaddr)
{
	struct unit *unit = unit_at(image, vaddr);

	if (!unit)
		return NULL;
	walk_unit(image, unit, false);
	return function_at(unit, vaddr);
}

const char *debug_info_name(struct image *image, uint64_t vaddr)
{
	Dwarf_Die *die = find_function(image, vaddr);

	return die ? string_of(die, DW_AT_name) : NULL;
}

bool debug_info_function(struct image *image, uint64_t vaddr, Dwarf_Die *function)
{
	Dwarf_Die *die = find_function(image, vaddr);

	if (die)
		*function = *die;
	return die;
}

bool debug_info_unit(struct image *image, uint64_t vaddr, Dwarf_Die *unit)
{
	const struct unit *found = unit_at(image, vaddr);

	if (found)
		*unit = found->die;
	return found;
}

Dwarf *debug_info_dwarf(struct image *image, bool shared)
{
	const struct debug_info *info = debug_info_of(image);

	if (!info->unit_count || !debug_info_is_intact(image))
		return NULL;
	return shared ? info->shared : info->dwarf;
}

char *debug_entry_qualified_name(Dwarf_Die *die)
{
	static const unsigned links[] = { DW_AT_abstract_origin, DW_AT_specification };
	Dwarf_Die declared = *die, next, *scopes = NULL;
	Dwarf_Attribute attribute;
	char *text = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
		if (dwarf_formref_die(dwarf_attr(&declared, links[i], &attribute), &next))
			declared = next;
	}

	/* The last scope is the unit. */
	int count = dwarf_getscopes_die(&declared, &scopes) - 1;

	for (int i = 0; i < count && i < MAX_DEPTH; i++) {
		const char *name = string_of(&scopes[i], DW_AT_name);
		char *inner = text;

		if (!name)
			continue;
		text = inner ? alloc_printf("%s::%s", name, inner) : alloc_string(name);
		free(inner);
	}
	free(scopes);
	return text;
}

char *debug_info_qualified_name(struct image *image, uint64_t vaddr)
{
	Dwarf_Die *die = find_function(image, vaddr);

	return die ? debug_entry_qualified_name(die) : NULL;
}

bool debug_info_tells_language(struct image *image, uint64_t vaddr, bool *is_fortran)
{
	struct unit *unit = unit_at(image, vaddr);
	int language = unit ? dwarf_srclang(&unit->die) : -1;

	*is_fortran = language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
		      language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
		      language == DW_LANG_Fortran08;
	return language > 0;
}

static struct debug_info *index_definitions(struct image *image)
{
	struct debug_info *info = debug_info_of(image);

	for (size_t i = 0;
	     !info->has_definition_index && i < info->unit_count && debug_info_is_intact(image);
	     i++)
		walk_unit(image, &info->units[i], true);
	if (!debug_info_is_intact(image))
		return NULL;
	if (!info->has_definition_index) {
		ADDRESS_SORT(info->definitions, info->definition_count);
		for (size_t i = 0; i < info->definition_count; i++)
			name_index_add(&info->definitions_by_symbol, info->definitions[i].symbol);
	}
	info->has_definition_index = true;
	return info;
}

const struct definition *debug_info_definitions_at(struct image *image, uint64_t vaddr,
						   size_t *count)
{
	const struct debug_info *info = index_definitions(image);
	const struct definition *last =
		info ? ADDRESS_FIND(info->definitions, info->definition_count, vaddr) : NULL;
	const struct definition *first = last;

	while (first && first > info->definitions && first[-1].vaddr == vaddr)
		first--;
	*count = first ? last - first + 1 : 0;
	return first;
}

bool debug_info_defines(struct image *image, const char *symbol, uint64_t vaddr)
{
	const struct debug_info *info = index_definitions(image);

	for (size_t i = info ? name_index_find(&info->definitions_by_symbol, symbol) : LOOKUP_NONE;
	     i != LOOKUP_NONE; i = info->definitions_by_symbol.next[i]) {
		if (!info->definitions[i].vaddr || info->definitions[i].vaddr == vaddr)
			return true;
	}
	return false;
}
