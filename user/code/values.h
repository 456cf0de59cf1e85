/*
 * Constant propagation, to see what a stretch of code does with addresses of code. Each instruction
 * is visited once, with the values of the first path that reaches it.
 */
#pragma once

#include "code/evaluate.h"

#define MAX_CALL_DEPTH 2

/* From an instruction that takes an address, for as long as the code has one in hand. */
void values_follow_address(struct code *code, uint64_t vaddr, struct globals *globals,
			   struct findings *findings);
/* With the functions that it calls, to that depth. */
void values_follow_function(struct code *code, uint64_t start, unsigned depth,
			    struct globals *globals, struct findings *findings);
