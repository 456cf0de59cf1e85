/* The table that Go's runtime keeps for its stack traces, and that stripping cannot remove. */
#pragma once

#include "symbols/elf/bytes.h"
#include "symbols/elf/image.h"

struct go_function {
	uint64_t start, end;
	const char *name;
	struct bytes record; /* the runtime's _func, from the field after its entry */
};

struct go_frame {
	int32_t size; /* how far the stack pointer has moved since the entry */
	bool is_outermost, switches_stacks;
};

/* An entry of a function's inline tree. */
struct go_inlined_call {
	const char *name;
	uint64_t call_vaddr; /* an instruction that has the line of the call, in its caller */
};

const struct go_function *go_functions(struct image *image, size_t *count);
const struct go_function *go_function_at(struct image *image, uint64_t vaddr);
/* Whether the table holds the name, as it does for inlined functions too. */
bool go_mentions(struct image *image, const char *name);
bool go_frame_at(const struct image *image, const struct go_function *function, uint64_t vaddr,
		 struct go_frame *frame);
/*
 * Whether a signal may suspend a goroutine at that instruction, to go on from there later. It
 * follows the runtime's isAsyncSafePoint(), and errs towards yes.
 */
bool go_may_preempt(const struct image *image, const struct go_function *function, uint64_t vaddr);
/* The file in which a function starts, or NULL. */
const char *go_source(const struct image *image, const struct go_function *function, int *line);
/* The file of the instruction at `vaddr`, or NULL, and its line, or 0. */
const char *go_line_at(const struct image *image, const struct go_function *function,
		       uint64_t vaddr, int *line);
/* The index of the innermost inlined call at that instruction, or -1. A caller's is lower. */
int64_t go_call_index_at(const struct image *image, const struct go_function *function,
			 uint64_t vaddr);
/* How many entries the function's inline tree has. */
int64_t go_call_count(const struct image *image, const struct go_function *function);
/* False if the tree cannot be found. */
bool go_inlined_call(struct image *image, const struct go_function *function, int64_t index,
		     struct go_inlined_call *call);

/* Whether the file's Go is new enough to pass arguments in registers (ABIInternal). */
bool go_passes_in_registers(struct image *image);
bool go_is_assembly(const struct image *image, const struct go_function *function);
/* What a caller reserves on the stack for the function's arguments and results. */
uint32_t go_argument_bytes(const struct go_function *function);
