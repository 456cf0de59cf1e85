/* Whether a probe may come after an instruction, and still read what was there before it. */
#pragma once

#include "code/code.h"

/* With neither, every instruction will do. */
struct preserved {
	uint64_t registers; /* a bit for each; the stack pointer's stands for the stack above it */
	bool memory;        /* all but the function's own frame */
};

/* `frame_bytes` is how far the stack pointer is below that frame's top, before the instruction. */
bool clobbers_any(const struct code *code, const struct insn *insn, int32_t frame_bytes,
		  struct preserved preserved);
/* The registers in which functions return what `retval` can read. */
struct preserved clobbers_result(const struct code *code);
