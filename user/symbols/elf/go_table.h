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

/* Whether the file's Go is new enough to pass arguments in registers (ABIInternal). */
bool go_passes_in_registers(struct image *image);
bool go_is_assembly(const struct image *image, const struct go_function *function);
/* What a caller reserves on the stack for the function's arguments and results. */
uint32_t go_argument_bytes(const struct go_function *function);
