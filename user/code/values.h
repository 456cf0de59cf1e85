/*
 * Constant propagation, to see what a stretch of code does with addresses of code. Each instruction
 * is visited once, with the values of the first path that reaches it.
 */
#pragma once

#include "code/code.h"

#define PAGE_BYTES 4096
#define MAX_ORIGINS 16
#define MAX_CALL_DEPTH 2

/* What was done with one address of code, and with those computed from it. */
struct origin {
	uint64_t vaddr;
	uint64_t end;    /* a higher one that it was compared with or taken from; else 0 */
	bool is_read;    /* as data */
	bool is_stepped; /* in a loop or by an index, or as a block */
	bool is_rounded;
};

struct findings {
	struct origin origins[MAX_ORIGINS];
	size_t origin_count;
	bool may_map_over;     /* it maps memory at an address of its choice, or may be told to */
	bool maps_over_copied; /* after it has copied something, as a JIT does not */
	bool makes_executable;
	struct image_range replaced; /* code that it maps over */
	bool replaces_unknown;       /* and memory at a place that is not known */
};

/* Variables at fixed addresses that are given a bound of the code. A walk adds to them. */
struct globals {
	struct global {
		uint64_t vaddr, bound;
	} * items;
	size_t count;
};

/* The bound that a variable is given, or starts with; 0 is one too, so the result tells. */
bool values_global(struct code *code, const struct globals *globals, uint64_t vaddr,
		   uint64_t *bound);

/* From an instruction that takes an address, for as long as the code has one in hand. */
void values_follow_address(struct code *code, uint64_t vaddr, struct globals *globals,
			   struct findings *findings);
/* With the functions that it calls, to that depth. */
void values_follow_function(struct code *code, uint64_t start, unsigned depth,
			    struct globals *globals, struct findings *findings);
