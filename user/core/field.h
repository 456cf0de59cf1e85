/*
 * Tables that describe a struct's members, one row each, and what follows from a table alone:
 * copying, freeing, matching and merging. profile_fields.c has the profile's tables.
 */
#pragma once

#include <stdio.h>

#include "core/profile.h"

/* The C type of one item. */
enum field_type {
	FIELD_END, /* of the table */
	FIELD_BOOL,
	FIELD_INT, /* never negative */
	FIELD_U32,
	FIELD_U64,
	FIELD_U128, /* a string in JSON, since few readers keep an integer of 128 bits */
	FIELD_DOUBLE,
	FIELD_TEXT,
	FIELD_HISTOGRAM,
	FIELD_PATH, /* of a tree */
	FIELD_STRUCT,
};

/* All but the first are pointers to items on the heap, or NULL. */
enum field_shape {
	SHAPE_SINGLE,
	SHAPE_ARRAY, /* another member has the count */
	SHAPE_PER_EVENT,
	SHAPE_PER_PERCENTILE,
};

/* A field is unset if it is 0, NULL or empty, unless its row has SET_IF() or `compute`. */
enum field_flag {
	NULLABLE = 1 << 0, /* null in JSON, and empty in CSV, while it is unset */
	OPTIONAL = 1 << 1, /* left out of JSON while it is unset */
	REQUIRED = 1 << 2, /* a file in which it is missing or null is refused */
	KEY = 1 << 3,      /* items of two arrays are the same one if all their keys agree */
	/* The rest say how JSON holds it. */
	BY_EVENT = 1 << 4,        /* under each event's name; null for one that was not measured */
	BY_NAME = 1 << 5,         /* an array as an object, with each item under its first member */
	HEXADECIMAL = 1 << 6,     /* as "0x1130" */
	MICROSECONDS = 1 << 7,    /* the member has nanoseconds */
	COMPLEMENT = 1 << 8,      /* 1 less the member, which is a share from 0 to 1 */
	SIGNED = 1 << 9,          /* a double that may be negative, and is NAN if unknown */
	WITHIN_EPOCH = 1 << 10,   /* a time that is unset up to the profile's counted_from_ns */
	NUMBER_OR_TEXT = 1 << 11, /* a struct profile_value, as its text alone */
};

/* What an interval between two dumps holds. */
enum interval_rule {
	KEEP_LATER,
	SUBTRACT, /* a struct by its rows' rules; an array's item from the one with its keys */
	KEEP_NEW, /* the items of an array that the earlier dump lacks */
	DROP,     /* nothing */
};

/* What the sum of several runs holds. */
enum merge_rule {
	KEEP_FIRST,
	KEEP_LAST, /* for a single value */
	ADD,    /* a struct by its rows' rules; an array's item to the one with its keys, if any */
	APPEND, /* the items of all arrays */
};

union field_value {
	bool flag;
	uint64_t count;
	double amount;
};

struct field {
	/* In JSON. Without one, a struct or BY_EVENT adds to its owner's object, and others are
	 * left out. */
	const char *name;
	/* The macros below set these. */
	size_t offset, count_offset;
	size_t size; /* of one item; 0 if there is no member */
	const struct field *fields;
	enum field_shape shape;
	enum field_type type;

	unsigned flags;
	enum interval_rule interval;
	enum merge_rule merge;
	/* In CSV, the columns come in the order of these numbers. 0 for none. */
	int column;
	const char *title; /* of the column, if it is not the name */
	size_t set_offset;
	enum field_type set_type;
	/* Gives the value to write, or returns false if it is unset. */
	bool (*compute)(const void *owner, union field_value *value);
	/* For a struct, what its rows' rules cannot say. It is called before they apply. */
	void (*before_merge)(void *whole, const void *part);
	/*
	 * For a member that JSON holds in a layout of its own, and that has a reader of its own.
	 * Writes a comma, the name and the value; or nothing.
	 */
	void (*write)(FILE *out, const void *owner);
};

#define MEMBER_OF(owner, member) (((struct owner *)NULL)->member)
/* clang-format off */
#define TYPE_OF(value)                                                                             \
	_Generic((value), bool: FIELD_BOOL, int: FIELD_INT, uint32_t: FIELD_U32,                   \
		 uint64_t: FIELD_U64, unsigned __int128: FIELD_U128, double: FIELD_DOUBLE,         \
		 char *: FIELD_TEXT, struct histogram: FIELD_HISTOGRAM,                            \
		 struct profile_path: FIELD_PATH, default: FIELD_STRUCT)
/* clang-format on */
#define LAYOUT(owner, member, item, its_shape, table)                                              \
	.offset = offsetof(struct owner, member), .size = sizeof(item), .fields = (table),         \
	.shape = (its_shape), .type = TYPE_OF(item)

/* One of these follows a row's name. `table` describes an item that is a struct, or is NULL. */
#define MEMBER(owner, member) NESTED(owner, member, NULL)
#define NESTED(owner, member, table)                                                               \
	LAYOUT(owner, member, MEMBER_OF(owner, member), SHAPE_SINGLE, table)
#define POINTER(owner, member, its_shape, table)                                                   \
	LAYOUT(owner, member, *MEMBER_OF(owner, member), its_shape, table)
#define PER_EVENT(owner, member, table) POINTER(owner, member, SHAPE_PER_EVENT, table)
#define ARRAY(owner, member, count, table)                                                         \
	.count_offset = offsetof(struct owner, count), POINTER(owner, member, SHAPE_ARRAY, table)
/* Further members of the same struct, which JSON holds in an object of their own. */
#define GROUP(owner, table) .size = sizeof(struct owner), .fields = (table), .type = FIELD_STRUCT
#define COMPUTED(its_type, function) .compute = (function), .type = FIELD_##its_type

/*
 * The field is set if that member of its owner is, or for a struct, that member of its own. An
 * array goes by its owner's, and is also set while it has items. Reading the field from a file sets
 * a bool.
 */
#define SET_IF(owner, member)                                                                      \
	.set_offset = offsetof(struct owner, member), .set_type = TYPE_OF(MEMBER_OF(owner, member))

/* Stands in for any item that is not there. */
extern const void *const field_zeroes;

size_t field_length(const struct field *field, const void *owner, size_t event_count);
/* A single item has every index. */
void *field_item(const struct field *field, const void *owner, size_t index);
/* What to write for the item: itself, or `*computed`. NULL if the field is unset. */
const void *field_value(const struct field *field, const void *owner, const void *item,
			union field_value *computed);

bool field_array_is_set(const struct field *field, const void *owner);

/* For BY_EVENT. A row with SET_IF() goes by that, also for an event that was not measured. */
static inline bool field_has_event(const struct field *field, const struct profile_event *event)
{
	return !event->reason || field->set_type;
}

/* For the types from FIELD_BOOL to FIELD_U128. */
unsigned __int128 field_load(enum field_type type, const void *item);
void field_store(enum field_type type, void *item, unsigned __int128 value);

/* Each gives zeroed room: for one more item of an array, or for all items of another pointer. */
void *field_append(const struct field *field, void *owner);
void field_allocate(const struct field *field, void *owner, size_t event_count);
/* Zeroes the member, and frees nothing. */
void field_clear(const struct field *field, void *owner);

/* After a struct or an item was assigned: each replaces what it shares with a copy of its own. */
void field_unshare(const struct field *field, void *owner, size_t event_count);
void field_unshare_item(const struct field *field, void *item, size_t event_count);

/*
 * For each item of the array in `from`, the one with its keys in `in`, or NULL. None comes twice.
 * The caller frees the list.
 */
void **field_match(const struct field *field, const void *from, const void *in, size_t event_count);

/* Applies each row's rule for merging. `whole` shares nothing with `part` afterwards. */
void fields_merge(const struct field *fields, void *whole, const void *part, size_t event_count);
/* Frees all that the struct points to, and leaves its members as they are. */
void fields_free(const struct field *fields, void *owner, size_t event_count);
