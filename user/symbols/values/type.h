/* Types as DWARF gives them, without their typedefs and qualifiers, and the members of structs. */
#pragma once

#include <elfutils/libdw.h>

#include "core/notes.h"
#include "symbols/elf/image.h"

enum type_kind {
	TYPE_NONE, /* void, or not known */
	TYPE_INTEGER,
	TYPE_POINTER,
	TYPE_REFERENCE,
	TYPE_FLOAT,  /* or complex, or a vector */
	TYPE_STRUCT, /* or a class or a union */
	TYPE_ARRAY,
};

struct type {
	enum type_kind kind;
	Dwarf_Die die;
	const char *name;   /* its own, or its typedef's; empty if it has none */
	uint64_t size;      /* 0 if it is not known */
	unsigned dimension; /* how many of the array's are already indexed */
	bool is_signed, is_complex;
	bool is_declared_only;
};

struct member {
	struct type type;
	uint64_t bit_offset;
	unsigned bits;      /* of a bit field; else 0 */
	bool has_no_offset; /* it is in a virtual base */
};

/* That of a variable, a member or a function's result. */
struct type type_of(Dwarf_Die *owner);
/* What a pointer points to, or an array's element. */
struct type type_target(const struct type *type);
/* Looks in the other units for a struct that is only declared. False if it stays so. */
bool type_complete(struct image *image, struct type *type);

/* Whether it is plain `char`. */
bool type_is_character(const struct type *type);
bool type_is_std_string(const struct type *type);
/* For an enum. */
bool type_find_enumerator(const struct type *type, const char *name, uint64_t *value);

/* False for a child of a struct that takes no room in it. A base class does. */
bool type_read_member(Dwarf_Die *child, struct member *member);
/* These two also look into base classes, anonymous members and Go's embedded structs. */
bool type_find_member(struct image *image, const struct type *type, const char *name,
		      struct member *member);
/* Of an enum, its enumerators. */
void type_list_names(struct image *image, const struct type *type, struct notes *names);

/* Visits the children of an entry, up to a number that no program reaches. */
#define FOR_EACH_CHILD(child, parent)                                                              \
	for (int left = dwarf_child(parent, child) == 0 ? 65536 : 0; left;                         \
	     left = dwarf_siblingof(child, child) == 0 ? left - 1 : 0)

/* An attribute of the entry, or of the one that it completes; `otherwise` if it has none. */
uint64_t entry_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise);
bool entry_flag(Dwarf_Die *die, unsigned attribute);
/* Whether it has that name. */
bool entry_is_named(Dwarf_Die *die, const char *name);
