/* A module's machine code, with what has been learned about it so far. */
#pragma once

#include "plan/insn.h"
#include "symbols/image.h"

struct body;
struct markers;
struct traits;

struct code {
	struct image *image;
	const struct architecture *architecture;
	struct body **bodies; /* a hash table by start address */
	size_t body_count, body_capacity;
	uint8_t *targets;  /* a bit for each byte from `targets_start`, where a branch may land */
	uint8_t *arrivals; /* for each few bytes from there, how many branches may */
	uint64_t targets_start, targets_size;
	struct traits *traits;
	struct markers *markers;
	unsigned measured_round; /* the last plan that measured one of its functions */
};

/* The modules of a process, which can call each other. */
struct program {
	struct code *const *modules;
	size_t count;
};

/* The image stays the caller's. */
struct code *code_new(struct image *image);
void code_free(struct code *code);

bool code_decode(const struct code *code, struct decoding *decoding, uint64_t vaddr,
		 struct insn *insn);
/* As much of one of the image's code ranges as the file holds. */
const uint8_t *code_range_bytes(const struct code *code, const struct image_range *range,
				size_t *size);
/* The code that runs from `start` until it returns or leaves its function. Never NULL. */
struct body *code_body(struct code *code, uint64_t start);
/* The first instruction at which the code is exactly these bytes; 0 if there is none. */
uint64_t code_find(struct code *code, const char *pattern, size_t pattern_size);
/* Whether branches from very many places lead there, or next to it. */
bool code_is_popular(struct code *code, uint64_t vaddr);
/* Whether a symbol, or a branch from outside `body`, leads to an address in [first, last]. */
bool code_is_entered(struct code *code, const struct body *body, uint64_t first, uint64_t last);
