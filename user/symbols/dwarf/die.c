#include "symbols/dwarf/die.h"

#include <stdlib.h>

#include "core/alloc.h"

#define MAX_CODE 65535
#define MAX_ATTRIBUTES 64
#define VARIABLE_SIZE (-1)
#define ADDRESS_SIZE 8
/* What is kept in memory costs more than what is only read. */
#define STEPS_PER_RANGE 16
#define BYTES_PER_STEP 64

struct abbreviation {
	uint32_t specs_offset;
	uint16_t tag; /* 0 for a code that is not defined */
	int16_t size;
	bool has_children, has_addresses;
};

struct abbreviations {
	struct key key;
	struct reader unread;
	struct abbreviation *by_code;
	size_t count;
};

struct attribute_spec {
	uint64_t name, form, constant;
};

static inline int size_of_form(const struct unit *unit, uint64_t form)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_addr:
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_ref_sig8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_ref_addr:
		return unit->version == 2 ? ADDRESS_SIZE : (int)unit->offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return (int)unit->offset_size;
	default:
		return VARIABLE_SIZE;
	}
}

static void skip(struct reader *reader, uint64_t size)
{
	if (bytes_slice(reader->bytes, reader->offset, size).data)
		reader->offset += size;
	else
		reader->failed = true;
}

static void read_variable_size(struct reader *reader, struct attribute *attribute)
{
	switch (attribute->form) {
	case DW_FORM_string:
		attribute->text = bytes_string(reader->bytes, reader->offset);
		skip(reader, attribute->text ? strlen(attribute->text) + 1 : UINT64_MAX);
		break;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		skip(reader, read_leb128(reader, false));
		break;
	case DW_FORM_block1:
		skip(reader, read_number(reader, 1));
		break;
	case DW_FORM_block2:
		skip(reader, read_number(reader, 2));
		break;
	case DW_FORM_block4:
		skip(reader, read_number(reader, 4));
		break;
	case DW_FORM_sdata:
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		attribute->value = read_leb128(reader, attribute->form == DW_FORM_sdata);
		break;
	default:
		reader->failed = true;
	}
}

struct attribute attribute_read(struct unit *unit, struct reader *reader, unsigned form)
{
	struct attribute attribute = {
		.form = form == DW_FORM_indirect ? (unsigned)read_leb128(reader, false) : form,
		.unit = unit,
	};
	int size = size_of_form(unit, attribute.form);

	if (size == VARIABLE_SIZE)
		read_variable_size(reader, &attribute);
	else if (size > (int)sizeof(attribute.value))
		skip(reader, size);
	else
		attribute.value = size ? read_number(reader, size) : 1;
	return reader->failed ? (struct attribute){ 0 } : attribute;
}

static inline bool read_spec(struct reader *specs, struct attribute_spec *spec)
{
	spec->name = read_leb128(specs, false);
	spec->form = read_leb128(specs, false);
	spec->constant = spec->form == DW_FORM_implicit_const ? read_leb128(specs, true) : 0;
	return spec->form && !specs->failed;
}

static bool read_abbreviation(const struct unit *unit, struct abbreviations *table)
{
	struct reader *reader = &table->unread;
	uint64_t code = read_leb128(reader, false);
	struct abbreviation read = { .tag = (uint16_t)read_leb128(reader, false) };
	struct attribute_spec spec;
	size_t count = 0;

	read.has_children = read_number(reader, 1);
	read.specs_offset = (uint32_t)reader->offset;
	while (read_spec(reader, &spec) && ++count <= MAX_ATTRIBUTES) {
		int size = size_of_form(unit, spec.form);

		read.size = (int16_t)(size < 0 || read.size < 0 ? VARIABLE_SIZE : read.size + size);
		read.has_addresses |= spec.name == DW_AT_low_pc || spec.name == DW_AT_ranges;
	}
	if (!code || code > MAX_CODE || count > MAX_ATTRIBUTES || reader->offset > UINT32_MAX ||
	    !dwarf_spend(unit->file->dwarf,
			 1 + count + (code > table->count ? code - table->count : 0)))
		reader->failed = true;
	if (reader->failed)
		return false;
	while (table->count <= code)
		ARRAY_APPEND(table->by_code, table->count)->tag = 0;
	table->by_code[code] = read;
	return true;
}

static inline const struct abbreviation *abbreviation_of(const struct unit *unit, uint64_t code)
{
	struct abbreviations *table = unit->abbreviations;

	while (code >= table->count || !table->by_code[code].tag) {
		if (table->unread.failed || !read_abbreviation(unit, table))
			return NULL;
	}
	return &table->by_code[code];
}

struct abbreviations *abbreviations_at(const struct unit *unit, uint64_t offset)
{
	/* The sizes of entries depend on these two. */
	struct key key = { offset, unit->version << 8 | unit->offset_size };
	struct abbreviations *table = map_find(&unit->file->abbreviations, key);

	if (!table) {
		table = map_add(&unit->file->abbreviations, key, sizeof(*table));
		table->unread =
			(struct reader){ unit->file->sections[DEBUG_ABBREV], offset, false };
	}
	return table;
}

void abbreviations_free(struct map *tables)
{
	for (size_t i = 0; i < tables->count; i++)
		free(((struct abbreviations *)tables->items[i])->by_code);
	map_free(tables);
}

static struct reader reader_at(const struct unit *unit, uint64_t offset)
{
	return (struct reader){ { unit->file->sections[DEBUG_INFO].data, unit->end },
				offset,
				false };
}

/* Moves `values` on to the attribute of that name, or else past the last one. */
static bool seek(const struct die *die, struct reader *values, uint64_t name,
		 struct attribute_spec *spec)
{
	struct reader specs = { die->unit->file->sections[DEBUG_ABBREV], die->specs_offset, false };

	for (int i = 0; i < MAX_ATTRIBUTES && read_spec(&specs, spec); i++) {
		int size = size_of_form(die->unit, spec->form);

		if (spec->name == name)
			return true;
		if (size == VARIABLE_SIZE)
			attribute_read(die->unit, values, spec->form);
		else
			values->offset += size;
	}
	return false;
}

/* The reader is past the entry's code. */
static inline bool read_die(struct die *die, struct reader *reader, uint64_t code)
{
	const struct abbreviation *abbreviation = abbreviation_of(die->unit, code);

	if (!abbreviation)
		return false;
	die->values_offset = reader->offset;
	die->specs_offset = abbreviation->specs_offset;
	die->tag = abbreviation->tag;
	die->has_children = abbreviation->has_children;
	die->has_addresses = abbreviation->has_addresses;
	if (abbreviation->size == VARIABLE_SIZE)
		seek(die, reader, UINT64_MAX, &(struct attribute_spec){ 0 });
	else
		reader->offset += abbreviation->size;
	die->end = reader->offset;
	return dwarf_spend(die->unit->file->dwarf, 1 + (die->end - die->offset) / BYTES_PER_STEP) &&
	       !reader->failed && die->end <= die->unit->end;
}

bool die_at(struct unit *unit, uint64_t offset, struct die *die)
{
	struct reader reader = reader_at(unit, offset);
	uint64_t code = read_leb128(&reader, false);

	*die = (struct die){ .unit = unit, .offset = offset };
	return code && offset >= unit->root_offset && read_die(die, &reader, code);
}

bool die_next(struct die *die)
{
	struct reader reader = reader_at(die->unit, die->end);

	/* A code of 0 ends a list of children, and so does the end of the unit. */
	for (die->depth += die->has_children; die->depth > 0; die->depth--) {
		die->offset = reader.offset;

		uint64_t code = read_leb128(&reader, false);

		if (code)
			return read_die(die, &reader, code);
	}
	return false;
}

struct attribute die_attribute(const struct die *die, unsigned name)
{
	struct reader values = reader_at(die->unit, die->values_offset);
	struct attribute_spec spec;

	if (!seek(die, &values, name, &spec))
		return (struct attribute){ 0 };

	struct attribute attribute = attribute_read(die->unit, &values, spec.form);

	if (attribute.form == DW_FORM_implicit_const)
		attribute.value = spec.constant;
	return attribute;
}

static const char *string_in(const struct dwarf_file *file, enum dwarf_section section,
			     uint64_t offset)
{
	const char *text = bytes_string(file->sections[section], offset);

	return text && dwarf_spend(file->dwarf, strlen(text) / BYTES_PER_STEP) ? text : NULL;
}

static const char *indexed_string(const struct unit *unit, uint64_t index)
{
	struct reader offsets = { unit->string_offsets, index * unit->offset_size, false };
	uint64_t offset = read_number(&offsets, unit->offset_size);

	return offsets.failed ? NULL : string_in(unit->file, DEBUG_STR, offset);
}

const char *attribute_string(struct attribute attribute)
{
	switch (attribute.form) {
	case DW_FORM_strp:
		return string_in(attribute.unit->file, DEBUG_STR, attribute.value);
	case DW_FORM_line_strp:
		return string_in(attribute.unit->file, DEBUG_LINE_STR, attribute.value);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return string_in(&attribute.unit->file->dwarf->shared, DEBUG_STR, attribute.value);
	case DW_FORM_strx:
	case DW_FORM_strx1:
	case DW_FORM_strx2:
	case DW_FORM_strx3:
	case DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		return indexed_string(attribute.unit, attribute.value);
	default:
		return attribute.text;
	}
}

static uint64_t indexed_address(const struct unit *unit, uint64_t index)
{
	return bytes_number(unit->addresses, index * ADDRESS_SIZE, ADDRESS_SIZE);
}

static bool is_address_index(unsigned form)
{
	return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

uint64_t attribute_address(struct attribute attribute)
{
	return is_address_index(attribute.form) ? indexed_address(attribute.unit, attribute.value)
						: attribute.value;
}

struct range_list {
	const struct unit *unit;
	struct reader reader;
	uint64_t base_vaddr;
};

/* These two return false at the list's end. An entry that sets the base gives an empty range. */
static bool read_range_4(struct range_list *list, struct image_range *range)
{
	uint64_t first = read_number(&list->reader, ADDRESS_SIZE);
	uint64_t second = read_number(&list->reader, ADDRESS_SIZE);

	if (first == UINT64_MAX)
		list->base_vaddr = second;
	else
		*range =
			(struct image_range){ list->base_vaddr + first, list->base_vaddr + second };
	return first || second;
}

static bool read_range_5(struct range_list *list, struct image_range *range)
{
	struct reader *reader = &list->reader;
	uint64_t kind = read_number(reader, 1);

	switch (kind) {
	case DW_RLE_base_address:
		list->base_vaddr = read_number(reader, ADDRESS_SIZE);
		return true;
	case DW_RLE_base_addressx:
		list->base_vaddr = indexed_address(list->unit, read_leb128(reader, false));
		return true;
	case DW_RLE_offset_pair:
		range->start = list->base_vaddr + read_leb128(reader, false);
		range->end = list->base_vaddr + read_leb128(reader, false);
		return true;
	case DW_RLE_start_end:
	case DW_RLE_start_length:
		range->start = read_number(reader, ADDRESS_SIZE);
		range->end = kind == DW_RLE_start_end ? read_number(reader, ADDRESS_SIZE)
						      : range->start + read_leb128(reader, false);
		return true;
	case DW_RLE_startx_endx:
	case DW_RLE_startx_length:
		range->start = indexed_address(list->unit, read_leb128(reader, false));
		range->end = read_leb128(reader, false);
		range->end = kind == DW_RLE_startx_endx ? indexed_address(list->unit, range->end)
							: range->start + range->end;
		return true;
	default:
		return false;
	}
}

static uint64_t offset_of_list(const struct unit *unit, struct attribute list)
{
	if (list.form == DW_FORM_rnglistx)
		return unit->range_base +
		       bytes_number(unit->range_lists,
				    unit->range_base + list.value * unit->offset_size,
				    unit->offset_size);
	return unit->version < 5 ? unit->range_base + list.value : list.value;
}

/* Linkers put discarded code at 0, 1 or the top of the address space. It may reach into real code.
 */
static void add_if_linked(const struct unit *unit, struct ranges *ranges, struct image_range range,
			  uint64_t item)
{
	if (range.start && image_is_code(unit->file->dwarf->image, range.start))
		ranges_add(ranges, range.start, range.end, item);
}

void die_add_ranges(const struct die *die, struct ranges *ranges, uint64_t item)
{
	const struct unit *unit = die->unit;

	if (!die->has_addresses)
		return;

	struct attribute attribute = die_attribute(die, DW_AT_ranges);

	if (!attribute.form) {
		uint64_t start = attribute_address(die_attribute(die, DW_AT_low_pc));
		struct attribute high = die_attribute(die, DW_AT_high_pc);
		bool is_size = high.form != DW_FORM_addr && !is_address_index(high.form);

		add_if_linked(unit, ranges,
			      (struct image_range){ start, attribute_address(high) +
								   (is_size ? start : 0) },
			      item);
		return;
	}

	struct range_list list = { unit,
				   { unit->range_lists, offset_of_list(unit, attribute), false },
				   unit->base_vaddr };

	while (dwarf_spend(unit->file->dwarf, STEPS_PER_RANGE)) {
		struct image_range range = { 0 };

		if (!(unit->version < 5 ? read_range_4 : read_range_5)(&list, &range) ||
		    list.reader.failed)
			return;
		add_if_linked(unit, ranges, range, item);
	}
}
