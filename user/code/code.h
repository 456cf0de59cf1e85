/* A module's machine code, with what has been learned about it so far. */
#pragma once

#include "code/insn.h"
#include "core/hash.h"
#include "symbols/elf/image.h"

struct body;
struct markers;
struct readers;
struct module_hazards;

struct code {
	struct image *image;
	const struct architecture *architecture;
	struct body **bodies;
	size_t body_count;
	struct hash_table bodies_by_start;
	uint8_t *targets;  /* a bit for each byte from `targets_start`, where a branch may land */
	uint8_t *arrivals; /* for each few bytes from there, how many branches may */
	uint64_t targets_start, targets_size;
	struct module_hazards *hazards;
	struct markers *markers;
	struct readers *movers, *checkers;
	/* What the run has learned of the processes, for plan/withheld.h: */
	bool has_started;          /* its constructors have run, and will not again */
	struct image_range *moved; /* what lies in anonymous memory now */
	size_t moved_count;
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
/* The word through which a stub of the procedure linkage table jumps; 0 if it is none. */
uint64_t code_slot_of_stub(const struct code *code, uint64_t vaddr);
/* What a call or a jump leads to; NULL if it has no name. */
const char *code_callee_name(struct code *code, const struct insn *insn);
/* `names` ends with NULL, and `name` may be. */
bool name_is_among(const char *name, const char *const *names);
#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* With more code, decoding all of it would delay the start by more than it is worth. */
bool code_is_small(const struct code *code);
/* The executable section that starts exactly there; else NULL. */
const struct image_range *code_section_at(const struct code *code, uint64_t vaddr);
bool code_section_ends_at(const struct code *code, uint64_t vaddr);
/* `if_unknown` is the answer where no function is known to lie. */
bool code_starts_instruction(struct code *code, uint64_t vaddr, bool if_unknown);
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
