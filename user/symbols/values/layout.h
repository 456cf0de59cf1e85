/* A type taken apart into its scalars, which is what calling conventions go by. */
#pragma once

#include "symbols/values/type.h"

#define MAX_SCALARS 32

struct scalar {
	uint64_t offset;
	struct type type; /* a complex number is two */
};

struct layout {
	uint64_t size, alignment;
	struct scalar scalars[MAX_SCALARS]; /* the first so many */
	size_t scalar_count;
	bool has_integer[2], has_float[2]; /* in each of the first two words */
	uint64_t float_bytes;              /* of each scalar if all are such floats; else 0 */
	bool has_x87, has_bit_field, is_unaligned;
	bool has_array;     /* of more than one element */
	bool is_nontrivial; /* C++ may not copy it byte by byte */
	bool is_unknown;    /* in part, as a Rust enum is */
};

void layout_of(struct image *image, const struct type *type, struct layout *layout);
