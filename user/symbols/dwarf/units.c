#include "symbols/dwarf/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "symbols/elf/debug_sections.h"

/* A concrete instance, an abstract one and a declaration; LTO adds one or two. */
#define MAX_LINKS 8
/* The allowance for dwarf_spend(). Real DWARF takes under one step a byte. */
#define STEPS_PER_BYTE 16
#define MAX_STEPS ((uint64_t)1 << 30)
#define STEPS_PER_UNIT 64

void units_note_problem(struct dwarf *dwarf, char *problem)
{
	if (dwarf->problem)
		free(problem);
	else
		dwarf->problem = problem;
}

static void raise_allowance(const struct dwarf_file *file)
{
	uint64_t size = 0;

	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
		size += file->sections[i].size;
	if (file->dwarf->steps_left >= 0)
		file->dwarf->steps_left =
			(int64_t)MIN(file->dwarf->steps_left + STEPS_PER_BYTE * size, MAX_STEPS);
}

void units_find_sections(struct dwarf_file *file, const struct elf_file *elf, bool is_split)
{
	static const char *const names[DEBUG_SECTION_COUNT] = {
		"info",     "abbrev", "str",    "str_offsets", "line",
		"line_str", "addr",   "ranges", "rnglists",
	};
	const char *why = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(names) && !why; i++) {
		char name[32];

		snprintf(name, sizeof(name), "%s%s", names[i], is_split ? ".dwo" : "");
		file->sections[i] = debug_section_bytes(elf, name, &why);
	}
	if (why) {
		memset(file->sections, 0, sizeof(file->sections));
		units_note_problem(file->dwarf, alloc_string(why));
	}
	raise_allowance(file);
}

/* False for a unit that holds no functions, or that cannot be read. */
static bool read_header(struct reader *reader, struct unit *unit)
{
	uint64_t type = DW_UT_compile, address_size, abbreviations_offset;

	unit->version = read_number(reader, 2);
	if (unit->version >= 5) {
		type = read_number(reader, 1);
		address_size = read_number(reader, 1);
		abbreviations_offset = read_number(reader, unit->offset_size);
	} else {
		abbreviations_offset = read_number(reader, unit->offset_size);
		address_size = read_number(reader, 1);
	}
	if (type == DW_UT_skeleton || type == DW_UT_split_compile)
		unit->split_id = read_number(reader, 8);
	else if (type != DW_UT_compile && type != DW_UT_partial)
		return false;
	if (reader->failed || unit->version < 2 || unit->version > 5 || address_size != 8)
		return false;
	unit->root_offset = reader->offset;
	unit->abbreviations = abbreviations_at(unit, abbreviations_offset);
	return true;
}

static bool read_root(struct unit *unit, bool is_split)
{
	const struct bytes *sections = unit->file->sections;
	bool is_5 = unit->version >= 5;
	struct die root;

	if (!die_at(unit, unit->root_offset, &root))
		return false;

	uint64_t string_base = die_attribute(&root, DW_AT_str_offsets_base).value;
	uint64_t address_base =
		die_attribute(&root, is_5 ? DW_AT_addr_base : DW_AT_GNU_addr_base).value;

	unit->range_base = die_attribute(&root, DW_AT_rnglists_base).value;
	/* A split unit does not state these bases. They are just past each section's header. */
	if (is_split && is_5) {
		string_base = unit->offset_size == 8 ? 16 : 8;
		unit->range_base = string_base + 4;
	}
	if (!is_5)
		unit->split_id = die_attribute(&root, DW_AT_GNU_dwo_id).value;
	unit->string_offsets = bytes_from(sections[DEBUG_STR_OFFSETS], string_base);
	unit->addresses = bytes_from(sections[DEBUG_ADDR], address_base);
	unit->range_lists = sections[is_5 ? DEBUG_RNGLISTS : DEBUG_RANGES];
	unit->base_vaddr = attribute_address(die_attribute(&root, DW_AT_low_pc));
	unit->language = die_attribute(&root, DW_AT_language).value;
	return true;
}

void units_read(struct dwarf_file *file, bool is_split)
{
	struct reader reader = { .bytes = file->sections[DEBUG_INFO] };

	while (reader.offset < reader.bytes.size && dwarf_spend(file->dwarf, STEPS_PER_UNIT)) {
		struct unit unit = { .offset = reader.offset, .file = file };
		uint64_t length = read_initial_length(&reader, &unit.offset_size);

		if (reader.failed || !bytes_slice(reader.bytes, reader.offset, length).data) {
			units_note_problem(file->dwarf,
					   alloc_string("has debug information that is damaged"));
			return;
		}
		unit.end = reader.offset + length;
		if (read_header(&reader, &unit) && read_root(&unit, is_split))
			*ARRAY_APPEND(file->units, file->unit_count) = unit;
		reader.offset = unit.end;
	}
}

struct attribute unit_attribute(struct unit *unit, unsigned name)
{
	struct die root;

	return die_at(unit, unit->root_offset, &root) ? die_attribute(&root, name)
						      : (struct attribute){ 0 };
}

static bool die_in_file(const struct dwarf_file *file, uint64_t offset, struct die *die)
{
	struct unit *unit = ADDRESS_RANGE(file->units, file->unit_count, offset);

	return unit && die_at(unit, offset, die);
}

bool die_referred_to(struct attribute reference, struct die *die)
{
	struct unit *unit = reference.unit;

	switch (reference.form) {
	case DW_FORM_ref1:
	case DW_FORM_ref2:
	case DW_FORM_ref4:
	case DW_FORM_ref8:
	case DW_FORM_ref_udata:
		return die_at(unit, unit->offset + reference.value, die);
	case DW_FORM_ref_addr:
		return die_in_file(unit->file, reference.value, die);
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
	case DW_FORM_GNU_ref_alt:
		return die_in_file(&unit->file->dwarf->shared, reference.value, die);
	default:
		return false;
	}
}

static bool follow_link(struct die *die)
{
	struct attribute link = die_attribute(die, DW_AT_abstract_origin);
	struct die linked;

	if (!die_referred_to(link.form ? link : die_attribute(die, DW_AT_specification), &linked))
		return false;
	*die = linked;
	return true;
}

struct attribute die_inherited(const struct die *die, unsigned name)
{
	struct attribute attribute = die_attribute(die, name);
	struct die at = *die;

	for (int links = 0; !attribute.form && links < MAX_LINKS && follow_link(&at); links++)
		attribute = die_attribute(&at, name);
	return attribute;
}

struct die die_declaration(const struct die *die)
{
	struct die at = *die;
	int links = 0;

	while (links < MAX_LINKS && follow_link(&at))
		links++;
	return at;
}

static const char *unless_empty(const char *text)
{
	return text && *text ? text : NULL;
}

const char *die_name(const struct die *die)
{
	return unless_empty(attribute_string(die_inherited(die, DW_AT_name)));
}

const char *die_linkage_name(const struct die *die)
{
	struct attribute name = die_inherited(die, DW_AT_linkage_name);

	if (!name.form)
		name = die_inherited(die, DW_AT_MIPS_linkage_name);
	return unless_empty(attribute_string(name));
}
