/* What each function of a call tree adds up to. */
#pragma once

#include "core/profile.h"

struct flat_row {
	uint32_t frame;
	uint64_t self;
	uint64_t total; /* with its callees; a recursion counts once */
	uint64_t calls; /* 0 in a sampled tree */
};

/* One row for each of the tree's frames, in their order. The caller frees them. */
struct flat_row *tree_flatten(const struct profile_tree *tree, size_t metric);
/* Greatest `self` first, then greatest `total`. */
void flat_rows_sort(struct flat_row *rows, size_t count);

#define NO_FRAME UINT32_MAX

/*
 * For each of the profile's functions, the frame with its module and address, or NO_FRAME. The
 * caller frees them.
 */
uint32_t *tree_match_functions(const struct profile_tree *tree, const struct profile *profile);

/* For each of the profile's functions, its samples; NULL if none were taken. The caller frees them.
 */
struct flat_row *tree_samples_of_functions(const struct profile *profile);

/* For each path, its value and those of all longer ones. The caller frees them. */
uint64_t *tree_path_totals(const struct profile_tree *tree, size_t metric);
