/* For values.h: what is known on one path, and what an instruction does to that. */
#pragma once

#include "code/code.h"
#include "code/effect.h"

#define PAGE_BYTES 4096
#define MAX_ORIGINS 16
#define MAX_VARIABLES 24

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
bool evaluate_global(struct code *code, const struct globals *globals, uint64_t vaddr,
		     uint64_t *bound);

struct value {
	enum {
		VALUE_UNKNOWN,
		VALUE_NUMBER,
		VALUE_FLAGS, /* it has at least these bits */
		VALUE_PAGE,
		VALUE_CODE,
		VALUE_LENGTH, /* of a stretch of code */
	} kind;
	bool is_varied; /* something unknown has been added to `number` */
	uint8_t origin; /* for VALUE_CODE, among the findings' */
	uint64_t number;
};

struct variable {
	struct term place;
	struct value value;
};

struct path {
	uint64_t vaddr;
	bool has_copied;
	struct value registers[REGISTER_COUNT];
	struct variable variables[MAX_VARIABLES]; /* on the stack */
};

struct walk {
	struct code *code;
	const struct dataflow *dataflow;
	struct findings *findings;
	struct globals *globals;
	size_t *steps_left; /* for this walk and those of its callees */
	unsigned depth;     /* of the calls that it may still enter */
	struct path *pending;
	size_t pending_count;
	uint64_t *visited;
	size_t visited_count, max_steps;
	bool needs_address; /* a path ends when it has none in hand */
};

static inline struct origin *origin_of(const struct walk *walk, struct value value)
{
	return value.kind == VALUE_CODE ? &walk->findings->origins[value.origin] : NULL;
}

static inline void note_end(const struct walk *walk, struct value start, uint64_t end)
{
	struct origin *origin = origin_of(walk, start);

	if (end > origin->vaddr && end > origin->end)
		origin->end = end;
}

static inline uint64_t known_bits(struct value value)
{
	return value.kind == VALUE_NUMBER || value.kind == VALUE_FLAGS ? value.number : 0;
}

/* For an instruction that is no branch, call or return. */
void evaluate(struct walk *walk, struct path *path, const struct effect *effect);
