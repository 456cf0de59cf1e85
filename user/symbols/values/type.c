#include "symbols/values/type.h"

#include <dwarf.h>
#include <stdlib.h>

#include "core/str.h"
#include "symbols/elf/debug_info.h"
#include "symbols/elf/debug_names.h"
#include "symbols/values/path.h"

/* A damaged file may hold circles of types. */
#define MAX_LINKS 64
#define MAX_VISITS 100000
#define MAX_LISTED_NAMES 1000
#define MAX_TYPE_BYTES ((uint64_t)1 << 40)
#define DW_AT_GO_EMBEDDED_FIELD 0x2903

uint64_t entry_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise)
{
	Dwarf_Attribute found;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) == 0
		       ? number
		       : otherwise;
}

bool entry_flag(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	bool flag;

	return dwarf_formflag(dwarf_attr_integrate(die, attribute, &found), &flag) == 0 && flag;
}

bool entry_is_named(Dwarf_Die *die, const char *name)
{
	const char *own = dwarf_diename(die);

	return own && strcmp(own, name) == 0;
}

static bool follow(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;

	return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), die);
}

/* Leaves the entry at the type itself. False for void. */
static bool peel(Dwarf_Die *die, const char **name)
{
	for (int links = 0; links < MAX_LINKS && follow(die, DW_AT_type); links++) {
		if (dwarf_hasattr(die, DW_AT_signature) && !follow(die, DW_AT_signature))
			return false;

		int tag = dwarf_tag(die);
		const char *own = dwarf_diename(die);

		*name = own ? own : *name;
		if (tag != DW_TAG_typedef && tag != DW_TAG_const_type &&
		    tag != DW_TAG_volatile_type && tag != DW_TAG_restrict_type &&
		    tag != DW_TAG_atomic_type)
			return true;
	}
	return false;
}

static void describe_number(struct type *type)
{
	Dwarf_Die base = type->die, child;
	const char *name = NULL;
	uint64_t encoding = entry_number(&base, DW_AT_encoding, 0);

	if (!encoding && peel(&base, &name))
		encoding = entry_number(&base, DW_AT_encoding, 0);
	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->is_complex = encoding == DW_ATE_complex_float;
	type->kind =
		encoding == DW_ATE_float || encoding == DW_ATE_decimal_float || type->is_complex
			? TYPE_FLOAT
			: TYPE_INTEGER;
	if (!type->size)
		type->size = entry_number(&base, DW_AT_byte_size, 0);
	if (encoding)
		return;
	/* An older enum does not say what underlies it. */
	FOR_EACH_CHILD(&child, &type->die)
		type->is_signed |= (int64_t)entry_number(&child, DW_AT_const_value, 0) < 0;
}

/* The product of its dimensions from that one on; 0 if one is not known. */
static uint64_t count_elements(Dwarf_Die *array, unsigned first, unsigned *dimensions)
{
	uint64_t product = 1;
	Dwarf_Die range;

	*dimensions = 0;
	FOR_EACH_CHILD(&range, array) {
		uint64_t count =
			entry_number(&range, DW_AT_count,
				     entry_number(&range, DW_AT_upper_bound, UINT64_MAX) + 1);

		if ((*dimensions)++ >= first && __builtin_mul_overflow(product, count, &product))
			product = 0;
	}
	return product;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by MAX_LINKS and MAX_VISITS */
static struct type describe(Dwarf_Die *owner, int depth);

static void size_array(struct type *type, int depth)
{
	uint64_t count = count_elements(&type->die, type->dimension, &(unsigned){ 0 });

	if (__builtin_mul_overflow(count, describe(&type->die, depth + 1).size, &type->size) ||
	    type->size > MAX_TYPE_BYTES)
		type->size = 0;
}

static struct type describe(Dwarf_Die *owner, int depth)
{
	struct type type = { .die = *owner, .name = "" };

	if (depth > MAX_LINKS || !peel(&type.die, &type.name))
		return (struct type){ .name = "" };
	type.size = entry_number(&type.die, DW_AT_byte_size, 0) % MAX_TYPE_BYTES;
	switch (dwarf_tag(&type.die)) {
	case DW_TAG_base_type:
	case DW_TAG_enumeration_type:
		describe_number(&type);
		break;
	case DW_TAG_pointer_type:
		type.kind = *type.name == '&' ? TYPE_REFERENCE : TYPE_POINTER;
		type.size = WORD_BYTES;
		break;
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		type.kind = TYPE_REFERENCE;
		type.size = WORD_BYTES;
		break;
	case DW_TAG_subroutine_type: /* only Go's has a size */
		type.kind = type.size ? TYPE_INTEGER : TYPE_NONE;
		break;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		type.kind = TYPE_STRUCT;
		type.is_declared_only = dwarf_hasattr(&type.die, DW_AT_declaration);
		break;
	case DW_TAG_array_type:
		type.kind = entry_flag(&type.die, DW_AT_GNU_vector) ? TYPE_FLOAT : TYPE_ARRAY;
		size_array(&type, depth);
		break;
	default:
		break;
	}
	return type;
}

struct type type_of(Dwarf_Die *owner)
{
	return describe(owner, 0);
}

struct type type_target(const struct type *type)
{
	struct type inner = *type;
	unsigned dimensions = 0;

	if (type->kind == TYPE_ARRAY)
		count_elements(&inner.die, 0, &dimensions);
	if (++inner.dimension >= dimensions)
		return type_of(&inner.die);
	size_array(&inner, 0);
	return inner;
}

static bool are_alike(Dwarf_Die *a, Dwarf_Die *b)
{
	return entry_number(a, DW_AT_byte_size, 0) == entry_number(b, DW_AT_byte_size, 0) &&
	       entry_number(a, DW_AT_decl_line, 0) == entry_number(b, DW_AT_decl_line, 0);
}

/* In C, two files may each have a struct of one name. Then there is no telling which is meant. */
bool type_complete(struct image *image, struct type *type)
{
	if (!type->is_declared_only)
		return true;

	size_t count, found = 0;
	Dwarf_Die *candidates = debug_names_find(image, NULL, debug_names_key(type->name), &count);
	char *wanted = count ? debug_entry_qualified_name(&type->die) : NULL;
	Dwarf_Die *definition = NULL;

	for (size_t i = 0; wanted && i < count && found < 2; i++) {
		if (dwarf_tag(&candidates[i]) == DW_TAG_variable ||
		    (definition && are_alike(definition, &candidates[i])))
			continue;

		char *name = debug_entry_qualified_name(&candidates[i]);

		if (name && strcmp(name, wanted) == 0) {
			definition = &candidates[i];
			found++;
		}
		free(name);
	}
	if (found == 1) {
		type->die = *definition;
		type->size = entry_number(definition, DW_AT_byte_size, 0) % MAX_TYPE_BYTES;
		type->is_declared_only = false;
	}
	free(wanted);
	free(candidates);
	return found == 1;
}

bool type_is_character(const struct type *type)
{
	return type->kind == TYPE_INTEGER && type->size == 1 &&
	       is_among(type->name, STRINGS("char", "char8_t"));
}

/* libstdc++ has its definition, so a program may well have only its name. */
bool type_is_std_string(const struct type *type)
{
	Dwarf_Die die = type->die;
	char *name = type->kind == TYPE_STRUCT && starts_with(type->name, "basic_string<char,")
			     ? debug_entry_qualified_name(&die)
			     : NULL;
	bool is_string = name && starts_with(name, "std::__cxx11::") && !strstr(name, "pmr::");

	free(name);
	return is_string;
}

bool type_find_enumerator(const struct type *type, const char *name, uint64_t *value)
{
	Dwarf_Die die = type->die, child;

	if (type->kind != TYPE_INTEGER)
		return false;
	FOR_EACH_CHILD(&child, &die) {
		if (dwarf_tag(&child) == DW_TAG_enumerator && entry_is_named(&child, name)) {
			*value = entry_number(&child, DW_AT_const_value, 0);
			return true;
		}
	}
	return false;
}

static bool read_byte_offset(Dwarf_Die *child, uint64_t *offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;

	*offset = 0;
	if (!dwarf_attr(child, DW_AT_data_member_location, &attribute) ||
	    dwarf_formudata(&attribute, offset) == 0)
		return true;
	if (dwarf_getlocation(&attribute, &operations, &count) != 0 || count != 1 ||
	    operations->atom != DW_OP_plus_uconst)
		return false;
	*offset = operations->number;
	return true;
}

bool type_read_member(Dwarf_Die *child, struct member *member)
{
	int tag = dwarf_tag(child);
	uint64_t offset;

	if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
	    dwarf_hasattr(child, DW_AT_declaration))
		return false;
	*member = (struct member){ .type = type_of(child),
				   .bits = entry_number(child, DW_AT_bit_size, 0) %
					   (2 * WORD_BITS + 1),
				   .has_no_offset = !read_byte_offset(child, &offset) };
	member->bit_offset = entry_number(child, DW_AT_data_bit_offset, 8 * offset);
	/* The older form counts from the highest bit of a storage unit. */
	if (dwarf_hasattr(child, DW_AT_bit_offset))
		member->bit_offset += 8 * entry_number(child, DW_AT_byte_size, member->type.size) -
				      entry_number(child, DW_AT_bit_offset, 0) - member->bits;
	member->has_no_offset |= member->bit_offset > MAX_TYPE_BYTES;
	return true;
}

struct search {
	struct image *image;
	const char *wanted; /* or NULL, to list the names */
	struct notes *names;
	int visits;
};

/* A struct's own members hide those of its bases. */
static bool search_members(struct search *search, struct member *holder, int depth)
{
	struct member member;
	Dwarf_Die child;

	if (depth > MAX_LINKS || holder->type.kind != TYPE_STRUCT ||
	    !type_complete(search->image, &holder->type))
		return false;
	for (int is_inner = 0; is_inner <= 1; is_inner++) {
		FOR_EACH_CHILD(&child, &holder->type.die) {
			if (++search->visits > MAX_VISITS)
				return false;
			if (!type_read_member(&child, &member))
				continue;

			const char *name = dwarf_diename(&child);

			member.bit_offset += holder->bit_offset;
			member.has_no_offset |= holder->has_no_offset;
			if (!is_inner && name && search->names && !starts_with(name, "_vptr") &&
			    search->names->count < MAX_LISTED_NAMES)
				notes_add(search->names, "%s", name);
			if (is_inner ? (!name || entry_flag(&child, DW_AT_GO_EMBEDDED_FIELD)) &&
					       search_members(search, &member, depth + 1)
				     : search->wanted && entry_is_named(&child, search->wanted)) {
				*holder = member;
				return true;
			}
		}
	}
	return false;
}
/* NOLINTEND(misc-no-recursion) */

bool type_find_member(struct image *image, const struct type *type, const char *name,
		      struct member *member)
{
	*member = (struct member){ .type = *type };
	return search_members(&(struct search){ .image = image, .wanted = name }, member, 0);
}

void type_list_names(struct image *image, const struct type *type, struct notes *names)
{
	struct member whole = { .type = *type };
	Dwarf_Die child;

	if (type->kind != TYPE_INTEGER) {
		search_members(&(struct search){ .image = image, .names = names }, &whole, 0);
		return;
	}
	FOR_EACH_CHILD(&child, &whole.type.die) {
		const char *name =
			dwarf_tag(&child) == DW_TAG_enumerator ? dwarf_diename(&child) : NULL;

		if (name && names->count < MAX_LISTED_NAMES)
			notes_add(names, "%s", name);
	}
}
