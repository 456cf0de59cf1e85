/* Functions with the same code, of which a linker or a compiler has kept one copy for all. */
#pragma once

#include "core/notes.h"
#include "symbols/names/match.h"

struct folding {
	struct notes others; /* the names of the other functions at that address */
	bool is_certain;     /* else they may be aliases */
	bool is_jump;        /* it only jumps to the other, which its callers may call instead */
};

/* Leaves `others` empty if all the names there are aliases of one function. The caller frees it. */
void folding_find(struct image *image, const struct match *match, struct folding *folding);
/* Adds a sentence on what that means for the function's figures. */
void folding_explain(const struct folding *folding, const char *function, struct notes *warnings);
