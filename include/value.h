/*
 * --key, --where and --show, as the probes and the hook are told of them: for each function, where
 * its values lie, and what must hold of them. value_logic.h works them out.
 */
#pragma once

#include "site.h"

#define MAX_SHOWN 4
#define MAX_CONDITIONS 4
#define MAX_LOADS 6
/* With the closing zero. A longer text is cut. */
#define VALUE_TEXT_BYTES 256

/* A function's further keys share one row. */
#define MAX_KEYS_PER_FUNCTION 1000
#define MAX_KEYS 8192

enum value_base {
	BASE_NONE,
	BASE_REGISTER, /* by its encoding. The stack pointer is as it was at the function's entry */
	BASE_MODULE,   /* what is added to the addresses in the module's file */
};

/*
 * The sum base + (index << shift) + constant is the number itself if there are no loads. Otherwise
 * each load reads at what came before plus its offset: the last `bytes`, and the others a word.
 */
struct value_path {
	__s64 constant;
	__s32 offsets[MAX_LOADS];
	__u8 base, base_register;
	__u8 index_register, shift; /* REGISTER_NONE for no index */
	__u8 load_count, bytes;
	__u8 first_bit, bits; /* of the result, which are kept; `bits` is from 1 to 64 */
	__u8 is_signed;
	__u8 unused[3];     /* no padding, so that equal rules have equal bytes */
	__s32 displacement; /* added last, unless the result is 0: for an array inside a struct */
};

enum value_type {
	VALUE_NONE,
	VALUE_NUMBER,
	VALUE_C_STRING, /* at the address that `path` gives */
	VALUE_COUNTED,  /* likewise, with the number of bytes that `length` gives */
};

struct value_reader {
	struct value_path path, length;
	__u8 type;
	__u8 rounds_down; /* to a power of two */
	__u8 at_return;   /* or at a span's end; else at the entry */
	/* Unless 0, a VALUE_C_STRING ends after so many bytes at the latest, and is not cut. */
	__u8 most_bytes;
	__u8 unused[4];
};

/* A bit for each outcome of the comparison with which the condition holds. */
enum comparison_outcome {
	IS_LESS = 1,
	IS_EQUAL = 2,
	IS_GREATER = 4,
};

/* A text is only equal or not: to the literal by its hash, or else to the glob. */
struct value_condition {
	struct value_reader reader;
	__u64 literal;
	__u8 outcomes;
	__u8 glob; /* 1 + its index, or 0 */
};

/*
 * An automaton with a bit for each item of a glob, so that a text takes one step for each byte.
 * Bit 0 is the start.
 */
struct value_glob {
	__u64 advances[256]; /* the items that take this byte */
	__u64 loops;         /* those that a star follows */
	__u64 accepts;
};

struct value_rules {
	struct value_reader key, shown[MAX_SHOWN];
	struct value_condition conditions[MAX_CONDITIONS];
	__u8 shown_count, condition_count;
	__u8 decides_at_return; /* the key or a condition is read there */
};

#define MAX_GLOBS 16
#define MAX_RULES 1024

/* Entries are only added. Functions whose rules are the same share one. */
struct value_tables {
	__u32 glob_count, rule_count;
	struct value_glob globs[MAX_GLOBS];
	struct value_rules rules[MAX_RULES];
};

enum value_state {
	VALUE_NOT_READ, /* as at a return that was not seen */
	VALUE_IS_NUMBER,
	VALUE_IS_TEXT,
	VALUE_IS_CUT_TEXT,
	VALUE_IS_UNREADABLE,
	VALUE_IS_NULL, /* a pointer on the way was */
};

struct value {
	__u64 number; /* for a text, its hash */
	__u32 state;
	__u32 length; /* of the text, which may hold zeroes */
	char text[VALUE_TEXT_BYTES];
};

struct call_values {
	struct value key, shown[MAX_SHOWN];
};
