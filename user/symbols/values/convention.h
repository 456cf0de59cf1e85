/* Where the calling conventions of x86-64 and arm64 put arguments and results. */
#pragma once

#include "symbols/values/location.h"
#include "symbols/values/type.h"

enum convention {
	CONVENTION_C,
	CONVENTION_RUST,     /* as far as it has stayed the same over the versions */
	CONVENTION_GO,       /* ABIInternal */
	CONVENTION_GO_STACK, /* ABI0 */
	CONVENTION_GO_EITHER,
};

static inline bool convention_is_go(enum convention convention)
{
	return convention >= CONVENTION_GO;
}

/* A parameter or a result. */
struct passed {
	const char *name; /* NULL if it has none */
	struct type type;
	bool is_result;
	struct location assigned; /* by the convention; unknown after a type that is */
	struct location location; /* where it really lies: see signature.h */
};

/* C's for all that is not Go. */
enum convention convention_at(struct image *image, uint64_t vaddr);
/* The integer argument with that number, or else the word on the stack. */
struct value_path convention_argument(unsigned machine, enum convention convention,
				      unsigned number);
/* The other way round; -1 for a register that takes no argument. */
int convention_number_of(unsigned machine, enum convention convention, uint8_t encoding);

/* Sets `assigned`. For Go, returns the bytes that a caller reserves for all of them. */
uint64_t convention_assign(struct image *image, enum convention convention, struct passed *items,
			   size_t count);
/* Where a parameter of Go's lies, given its first integer register. Unknown if that cannot be. */
struct location convention_go_from(struct image *image, const struct type *type,
				   const struct piece *first);
