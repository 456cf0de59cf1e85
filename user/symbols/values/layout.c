#include "symbols/values/layout.h"

#include <dwarf.h>
#include <sys/param.h>

#include "core/str.h"
#include "symbols/values/path.h"

#define MAX_DEPTH 64
#define MAX_VISITS 100000
/* More than any convention passes in registers. */
#define MAX_ELEMENTS 17
#define MAX_ALIGNMENT 4096

struct walk {
	struct image *image;
	struct layout *layout;
	int visits;
};

static void add_scalar(struct walk *walk, const struct type *type, uint64_t offset,
		       bool is_bit_field)
{
	struct layout *layout = walk->layout;
	bool is_float = type->kind == TYPE_FLOAT;
	uint64_t alignment = MIN(type->size & -type->size, MAX_ALIGNMENT);

	if (layout->scalar_count < MAX_SCALARS)
		layout->scalars[layout->scalar_count] = (struct scalar){ offset, *type };
	if (!layout->scalar_count++ || layout->float_bytes == type->size)
		layout->float_bytes = is_float ? type->size : 0;
	else
		layout->float_bytes = 0;
	for (uint64_t word = offset / WORD_BYTES;
	     word < 2 && word * WORD_BYTES < offset + (is_bit_field ? 1 : type->size); word++)
		(is_float ? layout->has_float : layout->has_integer)[word] = true;
	layout->alignment = MAX(layout->alignment, alignment);
	layout->is_unaligned |= !is_bit_field && offset % alignment;
	layout->has_bit_field |= is_bit_field;
	/* clang calls every complex type just that. */
	layout->has_x87 |= is_float && image_info(walk->image)->machine == EM_X86_64 &&
			   type->size > WORD_BYTES &&
			   (strstr(type->name, "long double") || strstr(type->name, "64x") ||
			    strcmp(type->name, "complex") == 0);
}

static bool copies_or_moves(Dwarf_Die *function, const struct type *class)
{
	const char *name = dwarf_diename(function);
	size_t length = strcspn(class->name, "<");
	Dwarf_Die parameter;

	if (!name || strlen(name) != length || strncmp(name, class->name, length) != 0)
		return false;
	FOR_EACH_CHILD(&parameter, function) {
		if (entry_flag(&parameter, DW_AT_artificial))
			continue;

		struct type type = type_of(&parameter);

		return type.kind == TYPE_REFERENCE &&
		       strcmp(type_target(&type).name, class->name) == 0 &&
		       dwarf_siblingof(&parameter, &parameter) != 0;
	}
	return false;
}

/* By the Itanium ABI's rule, less the members and bases. Only clang says so itself. */
static bool is_nontrivial(struct type *class)
{
	bool has_deleted_copy = false, has_copy = false;
	Dwarf_Die child;

	FOR_EACH_CHILD(&child, &class->die) {
		if (entry_number(&child, DW_AT_virtuality, 0))
			return true;
		if (dwarf_tag(&child) != DW_TAG_subprogram || entry_flag(&child, DW_AT_artificial))
			continue;

		const char *name = dwarf_diename(&child);
		bool is_copy = copies_or_moves(&child, class),
		     is_deleted = entry_flag(&child, DW_AT_deleted);

		if ((is_copy || (name && *name == '~')) && !is_deleted &&
		    entry_number(&child, DW_AT_defaulted, 0) != DW_DEFAULTED_in_class)
			return true;
		has_deleted_copy |= is_copy && is_deleted;
		has_copy |= is_copy && !is_deleted;
	}
	return has_deleted_copy && !has_copy;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH */
static void add(struct walk *walk, struct type *type, uint64_t offset, int depth);

static void add_struct(struct walk *walk, struct type *type, uint64_t offset, int depth)
{
	struct layout *layout = walk->layout;
	struct member member;
	Dwarf_Die child;

	if (type->is_declared_only && type_is_std_string(type)) {
		layout->is_nontrivial = layout->is_unknown = true;
		return;
	}
	if (!type_complete(walk->image, type)) {
		layout->is_unknown = true;
		return;
	}
	FOR_EACH_CHILD(&child, &type->die) {
		layout->is_unknown |= dwarf_tag(&child) == DW_TAG_variant_part;
		if (++walk->visits > MAX_VISITS || !type_read_member(&child, &member))
			continue;
		if (member.has_no_offset)
			layout->is_unknown = true;
		else if (member.bits && member.type.size)
			add_scalar(walk, &member.type, offset + member.bit_offset / 8, true);
		else
			add(walk, &member.type, offset + member.bit_offset / 8, depth + 1);
		if (walk->visits > MAX_VISITS)
			return;
	}

	uint64_t convention = entry_number(&type->die, DW_AT_calling_convention, 0);

	if (convention)
		layout->is_nontrivial = convention == DW_CC_pass_by_reference;
	else
		layout->is_nontrivial |= is_nontrivial(type);
}

static void add(struct walk *walk, struct type *type, uint64_t offset, int depth)
{
	struct layout *layout = walk->layout;

	if (type->kind == TYPE_NONE || depth > MAX_DEPTH || ++walk->visits > MAX_VISITS) {
		layout->is_unknown = true;
		return;
	}

	uint64_t alignment = MIN(entry_number(&type->die, DW_AT_alignment, 1), MAX_ALIGNMENT);

	layout->alignment = MAX(layout->alignment, alignment);
	if (type->kind == TYPE_STRUCT) {
		add_struct(walk, type, offset, depth);
	} else if (type->kind == TYPE_ARRAY) {
		struct type element = type_target(type);
		uint64_t count = element.size ? type->size / element.size : 0;

		layout->is_unknown |= element.is_declared_only;
		layout->has_array |= count > 1;
		for (uint64_t i = 0; i < MIN(count, MAX_ELEMENTS); i++)
			add(walk, &element, offset + i * element.size, depth + 1);
	} else if (type->is_complex) {
		struct type half = *type;

		half.size /= 2;
		half.is_complex = false;
		add(walk, &half, offset, depth + 1);
		add(walk, &half, offset + half.size, depth + 1);
	} else if (type->size) {
		add_scalar(walk, type, offset, false);
	}
}
/* NOLINTEND(misc-no-recursion) */

void layout_of(struct image *image, const struct type *type, struct layout *layout)
{
	struct walk walk = { image, layout, 0 };
	struct type whole = *type;

	*layout = (struct layout){ .alignment = 1 };
	add(&walk, &whole, 0, 0);
	layout->size = whole.size;
	/* GCC leaves out the members of a transparent union. */
	layout->is_unknown |=
		walk.visits > MAX_VISITS || (!layout->scalar_count && layout->size > 1);
	/* A packed struct. */
	if (layout->is_unaligned || layout->size % layout->alignment)
		layout->alignment = 1;
}
