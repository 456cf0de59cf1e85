/* The inside of values.h: what is known on one path, and what an instruction does to that. */
#pragma once

#include "code/effect.h"
#include "code/values.h"

#define MAX_VARIABLES 24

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
