/* Where the method and its scopes are in a demangled name, of any language. */
#pragma once

#include <stddef.h>

#define MOST_SCOPES 8

/* The bytes from `start` to before `end`. */
struct stretch {
	size_t start, end;
};

struct name_parts {
	/* Where the innermost scopes start: the class, then what holds that, and so on. */
	size_t scopes[MOST_SCOPES];
	size_t scope_count;
	struct stretch method; /* without its brackets */
	struct stretch detail; /* a closure in the method, or a script's file; or empty */
	size_t clone;          /* where ` [clone .isra.0]` starts, or else the name's length */
};

void name_parts_find(const char *name, struct name_parts *parts);

/* The length of an operator's name or an arrow at `at`, whose brackets pair with nothing; or 0. */
size_t name_unpaired_length(const char *name, const char *at);
/* The bracket that closes the one at `at`, or NULL. */
const char *name_closing_bracket(const char *name, const char *at);
