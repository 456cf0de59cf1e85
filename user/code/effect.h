/* What an instruction computes, as far as following an address or a constant needs. */
#pragma once

#include "code/insn.h"

#define REGISTER_COUNT 32
#define ARGUMENT_COUNT 6
/* The address of a memory page gets its low bits within so many instructions. */
#define PAGE_USE_STEPS 16UL

enum term_kind {
	TERM_NONE,
	TERM_NUMBER,   /* `constant` */
	TERM_ADDRESS,  /* `constant` is in this file, wherever it is loaded */
	TERM_PAGE,     /* the same, with the low bits still to come */
	TERM_REGISTER, /* `base` + `index` + `constant` */
	TERM_MEMORY,   /* at that sum; with a `base` of REGISTER_IP, at `constant` */
};

struct term {
	uint8_t kind, base, index;
	int64_t constant;
};

enum operation {
	OPERATION_OTHER,
	OPERATION_MOVE, /* to = left */
	OPERATION_ADD,  /* to = left + right */
	OPERATION_SUBTRACT,
	OPERATION_MASK, /* to = left & right */
	OPERATION_OR,
};

/* It starts zeroed. A comparison is a subtraction with no `to`. */
struct effect {
	enum operation operation;
	struct term to, left, right;
	struct term read;      /* memory that it reads in any way */
	bool reads_pointer;    /* or something else of its size */
	bool reads_on;         /* and the register that points there moves on */
	uint32_t clobbered;    /* a bit for each register that it writes */
	uint32_t also_changed; /* others that it may change, but that mostly keep their meaning */
	struct term written;   /* memory that it writes in any way */
};

/* What each architecture supplies. */
struct dataflow {
	/* The bytes hold an instruction that `struct architecture` has decoded. */
	void (*decode)(const uint8_t *bytes, size_t size, uint64_t vaddr, struct effect *effect);
	/*
	 * The offset of the next place that may compute an address or load from a fixed one, or
	 * `size`. `*address` is that address or its memory page. Immediates count only if
	 * `is_fixed`.
	 */
	size_t (*find_address)(const uint8_t *bytes, size_t size, size_t from, uint64_t vaddr,
			       bool is_fixed, uint64_t *address);
	/* The same for a call or jump to an address from `first` to `last`, or through one. */
	size_t (*find_call)(const uint8_t *bytes, size_t size, size_t from, uint64_t vaddr,
			    uint64_t first, uint64_t last);
	uint8_t arguments[ARGUMENT_COUNT];
	uint32_t results; /* a bit for each register of a number or a string that is returned */
	uint8_t stack_pointer, frame_pointer;
};

extern const struct dataflow dataflow_x86_64, dataflow_aarch64;
