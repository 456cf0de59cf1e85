/* What --func says of a function that was inlined: into which, and that those calls go uncounted.
 */
#pragma once

#include "core/notes.h"
#include "symbols/names/matches.h"
#include "symbols/names/spec.h"

/*
 * Warns of the matches, and of other functions that their specs name and that have no code left.
 * Sets the matches' inliners. `has_matched` is by spec.
 */
void inlining_warn(const struct specs *specs, const bool *has_matched, struct image *image,
		   struct matches *matches, struct notes *warnings);
/* Allocated: that the function of a spec without a match was inlined, and where; else NULL. */
char *inlining_explain(const struct spec *spec, struct image *image, uint64_t deadline_ns,
		       bool *is_complete);
/*
 * A header's function may have its code in one module, and be inlined in another. Call this for
 * each. It searches only a little DWARF, and only for a few names.
 */
void inlining_warn_across_modules(struct specs *specs, const bool *has_matched, struct image *image,
				  struct notes *warnings);
