/* A window's instructions, rewritten to run at another address, with the calls of its hooks. */
#pragma once

#include "code/window.h"

#define MAX_TRAMPOLINE_BYTES 1024
#define MAX_HOP_BYTES 5

struct trampoline_request {
	const struct code *code;
	const struct window *window;
	uint64_t load_bias;
	uint64_t address;       /* of the trampoline; a multiple of 16 */
	uint64_t sites_address; /* of a struct hook_site for each hook, in their order */
};

struct trampoline {
	uint8_t bytes[MAX_TRAMPOLINE_BYTES];
	size_t size; /* the same at any address */
	/* Where a thread goes on that is at each byte of the window; -1 inside an instruction. */
	int16_t offsets[MAX_WINDOW_BYTES];
	int resume_offset; /* of the jump back to the window's end; -1 if there is none */
	uint8_t patch[MAX_WINDOW_BYTES]; /* replaces the start of the window */
	size_t patch_size;
	uint8_t hop[MAX_HOP_BYTES]; /* with the window's `hop` */
};

/* How far a trampoline may lie from any part of its module. */
uint64_t trampoline_reach(const struct architecture *architecture);
/* False if something is out of reach from there. */
bool trampoline_write(const struct trampoline_request *request, struct trampoline *trampoline);
/* The jump that `resume_offset` names, to another place. Returns its size, or 0 if it is too far.
 */
size_t trampoline_jump(const struct architecture *architecture, uint64_t from, uint64_t to,
		       uint8_t bytes[MAX_HOP_BYTES]);
