/* From the sampled tree by address, the trees that show inlined functions and lines. */
#pragma once

#include "core/profile.h"

enum tree_detail {
	/* Each inlined function is a frame with `is_inlined`, its holder's module, and no address.
	 */
	DETAIL_INLINED = 1 << 0,
	/*
	 * A function has a frame for each of its lines, which is the one item of `lines`; or none,
	 * where that is unknown. Without DETAIL_INLINED, it is the innermost line, which may be an
	 * inlined function's. Its `inlined` is NULL in any case.
	 */
	DETAIL_LINES = 1 << 1,
	DETAIL_INSTRUCTIONS = 1 << 2, /* frames keep their `instruction_vaddr` */
};

/* With no details, the result is the tree by function. Free it with profile_tree_free(). */
void tree_lines(const struct profile_tree *by_address, unsigned details, struct profile_tree *tree);
