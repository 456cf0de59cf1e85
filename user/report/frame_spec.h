/* Which of a tree's frames a SPEC of --charge, --hide or --focus names. It needs no ELF file. */
#pragma once

#include "core/profile.h"

/* Refuses a spec that can name nothing. `option` is for the message. */
int frame_spec_check(const char *option, const char *spec);
/*
 * Sets `mark` in the marks of each frame that the spec names, and returns whether there was one. A
 * spec without a colon names functions, or if it fits none, modules.
 */
bool frame_spec_mark(const char *spec, const struct profile_tree *tree, uint8_t mark,
		     uint8_t *marks);
/* What may have been meant by a spec that names no frame: see core/suggestion.h. */
char *frame_spec_near_misses(const char *spec, const struct profile_tree *tree);
