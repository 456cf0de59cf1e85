/* Finds the same function or call path in two profiles of one build. */
#pragma once

#include "profile/tree.h"

#define NO_COUNTERPART SIZE_MAX

/* For each function of `from`, its index in `in`. No index comes twice. The caller frees it. */
size_t *counterpart_functions(const struct profile *from, const struct profile *in);

/*
 * For each path of `from`, its index in the builder's tree, which gains those that it lacks. With
 * `by_tid`, a thread's names make no difference. The caller frees the result.
 */
uint32_t *counterpart_paths(const struct profile_tree *from, struct tree_builder *in, bool by_tid);
