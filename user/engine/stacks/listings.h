/* The source, or else the instructions, of the functions that have samples. */
#pragma once

#include "core/profile.h"
#include "symbols/elf/image.h"

/* NULL if that module cannot be read any more. */
typedef struct image *image_finder(void *context, const char *module);

/*
 * Sets `sampling->listings` from the two trees, hottest functions first. If `is_saved`, only as far
 * as the profile stays within three times its size without lines. Where that leaves next to no
 * room, the functions that matter most are listed all the same.
 */
void listings_make(struct profile_sampling *sampling, bool is_saved, image_finder *find,
		   void *context, struct notes *warnings);
