/*
 * The many spellings of a C++ or Rust name, brought to one so that they can be compared.
 *
 * A canonical name has no white space but between words, no default template arguments of the
 * standard library, and brackets that balance: those of operators are replaced by control codes.
 */
#pragma once

#include <stdbool.h>

/* How well a typed name fits a function's. Of the functions that fit, only the best match. */
enum fit {
	FIT_NONE,
	FIT_CUT,                /* `..push_back(..)`: see shortened.h */
	FIT_EMPTIED,            /* `vector<..>::push_back(..)` */
	FIT_WITHOUT_TYPES,      /* arguments were typed, and the symbol records none */
	FIT_WITHOUT_QUALIFIERS, /* `get()` for `get() const` */
	FIT_FULL,
};

enum spelling_keep {
	KEEP_NOTHING = 0,
	KEEP_TEMPLATES = 1,
	KEEP_ARGUMENTS = 2,
};

#define SPELLING_ANONYMOUS '\x0e' /* stands for "(anonymous namespace)::" */

bool spelling_is_word(char c);
/* What follows the bracket that closes the one at `text`, or else the end of the text. */
const char *spelling_skip_group(const char *text);

/* These allocate their results. */
char *spelling_canonical(const char *text);
/*
 * A canonical name without its optional parts, but for those in `keep`. Two names can fit only if
 * they are equal with nothing kept.
 */
char *spelling_reduce(const char *canonical, unsigned keep);

enum fit spelling_fit(const char *typed_canonical, const char *canonical);
