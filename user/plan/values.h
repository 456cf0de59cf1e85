/*
 * Constant propagation, to see what a stretch of code does with addresses of code. Each instruction
 * is visited once, with the values of the first path that reaches it.
 */
#pragma once

#include "plan/code.h"

#define MAX_ORIGINS 16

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
	bool copies;
	bool maps_over;   /* new memory, at an address of its choice */
	bool remaps_over; /* memory that it has filled elsewhere */
	bool makes_executable;
	struct image_range replaced; /* by either of those */
	bool replaces_unknown;       /* or at a place that is not known */
};

/* From an instruction that takes an address, for as long as the code has one in hand. */
void values_follow_address(struct code *code, uint64_t vaddr, struct findings *findings);
void values_follow_function(struct code *code, uint64_t start, struct findings *findings);
