#include "symbols/values/object.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/str.h"
#include "core/text.h"
#include "symbols/names/near_miss.h"
#include "symbols/values/layout.h"

#define NAMES_SHOWN 24

/* Structs that hold a text's address as their first pointer, and its length in a member. */
static const struct counted_string {
	const char *name_start, *inner, *length, *other_member;
	bool is_bytes; /* so a string only with str() */
} counted_strings[] = {
	{ "basic_string_view<char,", .length = "_M_len" },
	{ "basic_string_view<char,", .length = "__size_" },
	{ "basic_string_view<char,", .length = "__size" },
	{ "&str", .length = "length" },
	{ "&mut str", .length = "length" },
	{ "alloc::boxed::Box<str,", .length = "length" },
	{ "String", .inner = "vec", .length = "len" },
	{ "&[u8]", .length = "length", .is_bytes = true },
	{ "&mut [u8]", .length = "length", .is_bytes = true },
	{ "Vec<u8,", .length = "len", .is_bytes = true },
	{ "[]uint8", .length = "len", .is_bytes = true },
	{ "", .length = "len", .other_member = "str" }, /* Go's, under any name */
};

bool compiler_fail(struct compiler *compiler, const char *format, ...)
{
	struct text_buffer text;
	va_list arguments;

	va_start(arguments, format);
	vfprintf(text_buffer_open(&text), format, arguments);
	va_end(arguments);
	free(compiler->problem);
	compiler->problem = text_buffer_close(&text);
	return false;
}

bool compiler_suggest(struct compiler *compiler, const char *typed, const char *lead,
		      const struct notes *names)
{
	size_t shown = MIN(names->count, NAMES_SHOWN);
	char *items[NAMES_SHOWN];

	if (!shown)
		return false;
	for (size_t i = 0; i < shown; i++)
		items[i] = alloc_string(names->lines[i]);

	char *list = phrase_list(items, shown, names->count, "and");
	char *near =
		typed ? near_misses_among(typed, (const char *const *)names->lines, names->count)
		      : NULL;

	if (near)
		compiler_fail(compiler, "%s (did you mean %s?)", compiler->problem, near);
	compiler_fail(compiler, "%s; %s %s", compiler->problem, lead, list);
	free(near);
	free(list);
	return false;
}

static bool suggest_members(struct compiler *compiler, const struct object *object,
			    const char *typed)
{
	struct notes names = { 0 };

	if (compiler->suggests)
		type_list_names(compiler->image, &object->type, &names);
	compiler_suggest(compiler, typed, "its members are", &names);
	notes_free(&names);
	return false;
}

static bool read_bits(struct compiler *compiler, const struct object *object, uint64_t bit_offset,
		      unsigned bits, struct value_path *path)
{
	const struct location *location = &object->location;

	if (location_read(location, object->bit_offset + bit_offset, bits, path))
		return true;
	if (location->kind == LOCATION_MEMORY && location->address.load_count == MAX_LOADS)
		return compiler_fail(compiler,
				     "a value takes at most %d reads of memory, and %s is "
				     "further away",
				     MAX_LOADS, object->name);
	return compiler_fail(compiler, "%s is not in one piece where a probe can read it",
			     object->name);
}

static bool read_scalar(struct compiler *compiler, const struct object *object,
			struct value_path *path)
{
	const struct type *type = &object->type;

	if (type->kind == TYPE_NONE && object->location.kind == LOCATION_PIECES) {
		*path = object->location.pieces[0].path;
		return true;
	}
	if (type->kind == TYPE_FLOAT)
		return compiler_fail(compiler,
				     "%s is a floating-point value, and only integers, "
				     "pointers and strings can be read",
				     object->name);
	if (!object->bits && type->size > WORD_BYTES)
		return compiler_fail(compiler, "%s is wider than 64 bits", object->name);

	unsigned bits = type->kind == TYPE_NONE ? WORD_BITS : 8 * type->size;

	if (!read_bits(compiler, object, 0, object->bits ? object->bits : bits, path))
		return false;
	path->is_signed = type->is_signed;
	return true;
}

static bool read_address(struct compiler *compiler, const struct object *object,
			 struct value_path *path)
{
	if (!read_scalar(compiler, object, path))
		return false;
	path->is_signed = false;
	return path->bits == WORD_BITS ||
	       compiler_fail(compiler, "%s has %d bits, so it is no pointer", object->name,
			     path->bits);
}

static bool dereference(struct compiler *compiler, struct object *object)
{
	struct value_path address = { 0 };

	if (!read_address(compiler, object, &address))
		return false;
	object->location = location_in_memory(address, 0);
	if (object->type.kind != TYPE_NONE)
		object->type = type_target(&object->type);
	object->bit_offset = object->bits = 0;
	object->is_plain = false;
	return true;
}

/* The loop ends, since each step takes a load. */
bool object_follow_references(struct compiler *compiler, struct object *object)
{
	while (object->type.kind == TYPE_REFERENCE && !object->is_plain) {
		if (!dereference(compiler, object))
			return false;
	}
	return true;
}

/* A struct around one scalar, such as an atomic or a unique_ptr, stands for that. */
static bool unwrap(struct compiler *compiler, struct object *object)
{
	struct layout layout;

	if (object->type.kind != TYPE_STRUCT)
		return false;
	layout_of(compiler->image, &object->type, &layout);
	/* The first word of a Go interface tells whether it is nil. */
	if (is_among(object->type.name, STRINGS("runtime.iface", "runtime.eface")) &&
	    layout.scalar_count)
		layout.scalar_count = 1;
	if (layout.scalar_count != 1 || layout.is_unknown || layout.has_bit_field)
		return false;
	object->type = layout.scalars[0].type;
	object->bit_offset += 8 * layout.scalars[0].offset;
	return true;
}

static bool is_pointer(const struct type *type)
{
	return type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE;
}

static bool fail_to_find(struct compiler *compiler, struct object *object, const char *name)
{
	if (object->type.kind == TYPE_NONE)
		return compiler_fail(compiler,
				     "the type of %s, or of what it points to, is not known, "
				     "so it has no members; %s[N] reads its Nth word",
				     object->name, object->name);
	if (object->type.kind != TYPE_STRUCT)
		return compiler_fail(compiler, "%s is no struct, and has no member %s",
				     object->name, name);
	if (!type_complete(compiler->image, &object->type))
		return compiler_fail(compiler,
				     "the DWARF of %s has no definition of %s, or several; with "
				     "clang, build with -fstandalone-debug",
				     image_info(compiler->image)->file_name,
				     brief_name(object->type.name).text);
	compiler_fail(compiler, "%s has no member %s",
		      brief_name(*object->type.name ? object->type.name : object->name).text, name);
	return suggest_members(compiler, object, name);
}

bool object_select_member(struct compiler *compiler, struct object *object, const char *name)
{
	struct member member;

	if (!object_follow_references(compiler, object) ||
	    (is_pointer(&object->type) && !dereference(compiler, object)))
		return false;
	if (!type_find_member(compiler->image, &object->type, name, &member)) {
		struct object inner = *object;

		if (!unwrap(compiler, &inner) || !is_pointer(&inner.type) ||
		    type_target(&inner.type).kind != TYPE_STRUCT || !dereference(compiler, &inner))
			return fail_to_find(compiler, object, name);
		if (!type_find_member(compiler->image, &inner.type, name, &member))
			return fail_to_find(compiler, &inner, name);
		*object = inner;
	}
	if (member.has_no_offset)
		return compiler_fail(compiler, "%s is in a virtual base class, whose place varies",
				     name);
	object->name = name;
	object->type = member.type;
	object->bit_offset += member.bit_offset;
	object->bits = member.bits;
	object->is_plain = false;
	return true;
}

bool object_select_element(struct compiler *compiler, struct object *object, int64_t index)
{
	struct member member;

	if (!object_follow_references(compiler, object))
		return false;
	/* The slices of Go and Rust, and std::array. */
	for (const char *const *name = STRINGS("array", "data_ptr", "_M_elems"); *name; name++) {
		if (type_find_member(compiler->image, &object->type, *name, &member) &&
		    !object_select_member(compiler, object, *name))
			return false;
	}
	unwrap(compiler, object);
	if (object->type.kind == TYPE_STRUCT) {
		compiler_fail(compiler, "%s is no pointer and no array", object->name);
		return suggest_members(compiler, object, NULL);
	}
	if (object->type.kind == TYPE_ARRAY)
		object->type = type_target(&object->type);
	else if (!dereference(compiler, object))
		return false;
	if (index && (!type_complete(compiler->image, &object->type) ||
		      (object->type.kind && !object->type.size) || object->type.size > INT32_MAX))
		return compiler_fail(compiler, "the size of an element of %s is not known",
				     object->name);

	int64_t offset = index * (int64_t)(object->type.kind ? object->type.size : WORD_BYTES);

	if (object->location.kind == LOCATION_MEMORY)
		object->location.offset = (int64_t)((uint64_t)object->location.offset + offset);
	else
		object->bit_offset += 8 * (uint64_t)offset;
	return true;
}

/* The offsets in bits of a counted string's address and length; NULL for any other type. */
static const struct counted_string *find_counted(struct image *image, const struct type *type,
						 uint64_t *address_at, uint64_t *length_at)
{
	static const struct counted_string std_string;
	struct layout layout;

	*address_at = 0;
	*length_at = WORD_BITS;
	if (type_is_std_string(type))
		return &std_string;
	for (size_t i = 0; type->kind == TYPE_STRUCT && i < ARRAY_SIZE(counted_strings); i++) {
		const struct counted_string *kind = &counted_strings[i];
		struct member holder = { .type = *type }, length;

		if (!starts_with(type->name, kind->name_start) ||
		    (kind->other_member &&
		     (!image_info(image)->is_go || type->size != 2UL * WORD_BYTES ||
		      !type_find_member(image, type, kind->other_member, &length))) ||
		    (kind->inner && !type_find_member(image, type, kind->inner, &holder)) ||
		    !type_find_member(image, &holder.type, kind->length, &length) ||
		    length.type.size != WORD_BYTES)
			continue;
		*length_at = holder.bit_offset + length.bit_offset;
		layout_of(image, type, &layout);
		for (size_t k = 0; k < MIN(layout.scalar_count, MAX_SCALARS); k++) {
			*address_at = 8 * layout.scalars[k].offset;
			if (is_pointer(&layout.scalars[k].type))
				return kind;
		}
	}
	return NULL;
}

bool object_is_string(struct compiler *compiler, const struct object *object)
{
	if (object->is_plain)
		return false;
	if (object->type.kind == TYPE_POINTER || object->type.kind == TYPE_ARRAY) {
		struct type target = type_target(&object->type);

		return type_is_character(&target);
	}

	const struct counted_string *kind =
		find_counted(compiler->image, &object->type, &(uint64_t){ 0 }, &(uint64_t){ 0 });

	return kind && !kind->is_bytes;
}

static bool read_array(struct compiler *compiler, const struct object *object,
		       struct value_reader *reader)
{
	int64_t offset = (int64_t)(object->location.offset + object->bit_offset / 8);

	if (object->location.kind != LOCATION_MEMORY || offset != (int32_t)offset)
		return compiler_fail(compiler,
				     "%s is not in memory, where strings are read; %s[N] "
				     "reads one character",
				     object->name, object->name);
	reader->path = object->location.address;
	reader->path.displacement = (int32_t)offset;
	/* A last member of one byte is the old way to write a flexible array. */
	if (object->type.size > 1 && object->type.size < VALUE_TEXT_BYTES)
		reader->most_bytes = object->type.size;
	return true;
}

bool object_read_string(struct compiler *compiler, struct object *object,
			struct value_reader *reader)
{
	uint64_t address_at, length_at;

	if (object->type.kind == TYPE_POINTER && !object->is_plain) {
		struct type target = type_target(&object->type);

		if (find_counted(compiler->image, &target, &address_at, &length_at) &&
		    !dereference(compiler, object))
			return false;
	}
	if (find_counted(compiler->image, &object->type, &address_at, &length_at)) {
		reader->type = VALUE_COUNTED;
		return read_bits(compiler, object, address_at, WORD_BITS, &reader->path) &&
		       read_bits(compiler, object, length_at, WORD_BITS, &reader->length);
	}
	reader->type = VALUE_C_STRING;
	if (object->type.kind == TYPE_ARRAY)
		return read_array(compiler, object, reader);
	if (object->type.kind == TYPE_STRUCT && !unwrap(compiler, object)) {
		compiler_fail(compiler,
			      "%s is no string that pmbpf knows; write str(POINTER, LENGTH)",
			      object->name);
		return suggest_members(compiler, object, NULL);
	}
	return read_address(compiler, object, &reader->path);
}

bool object_read_number(struct compiler *compiler, struct object *object,
			struct value_reader *reader)
{
	reader->type = VALUE_NUMBER;
	if (object->type.kind == TYPE_ARRAY)
		return compiler_fail(compiler,
				     "%s is an array; write %s[N] for an element, or str() "
				     "around it for its text",
				     object->name, object->name);
	if (object->type.kind == TYPE_STRUCT && !unwrap(compiler, object)) {
		compiler_fail(compiler, "%s is a struct, of which one member can be read",
			      object->name);
		return suggest_members(compiler, object, NULL);
	}
	return read_scalar(compiler, object, &reader->path);
}
