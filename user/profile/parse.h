/* From one document's text to a profile. */
#pragma once

#include "core/profile.h"
#include "profile/document.h"

/*
 * With `only_if_final`, any other dump is read no further than its header. Messages call the file
 * `name`. On failure `profile` is zeroed.
 */
int parse_document(const struct document *document, const char *name, bool only_if_final,
		   struct profile *profile);
