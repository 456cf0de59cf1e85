/* From names as users type them to the functions of a file, and why a name has none. */
#pragma once

#include "core/notes.h"
#include "symbols/elf/image.h"
#include "symbols/names/matches.h"
#include "symbols/names/specs.h"

/*
 * The functions of `image` that any spec names. Caveats, such as a partly inlined function, go to
 * `warnings`. Fails, with a message, on an address that is not a function's start.
 */
int specs_match(struct specs *specs, struct image *image, struct matches *matches,
		struct notes *warnings);
void match_free(struct match *match);
void matches_free(struct matches *matches);

/* Whether calls enter there, so that --func accepts the address. */
bool image_starts_function(struct image *image, uint64_t vaddr);

/*
 * Adds a message for each spec that has matched nothing, with what to do: near misses, the callers
 * that it was inlined into, that the file is stripped, or that no module has that name.
 */
void specs_explain(const struct specs *specs, struct image *const *images, size_t image_count,
		   struct notes *messages);
/* The same while more code may yet be loaded, when the files so far are not to blame. */
void specs_explain_so_far(const struct specs *specs, struct image *const *images,
			  size_t image_count, struct notes *messages);
