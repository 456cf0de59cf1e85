/* The NAME of a spec: whether it is a glob, and which demangled names it stands for. */
#pragma once

#include "core/spelling.h"

struct pattern {
	char *canonical; /* without a return type, a hash or a clone's suffix */
	char *key;       /* `canonical` reduced to nothing but the qualified name */
	char *glob;      /* for fnmatch(); NULL if the name has no wildcard */
	char *needle;    /* a word that every fitting mangled name contains; NULL if none is sure */
	char *hash;      /* Rust's, if it was typed */
	char *suffix;    /* from `[clone .isra.0]`, if it was typed */
};

void pattern_parse(struct pattern *pattern, const char *text);
void pattern_free(struct pattern *pattern);

/* For a glob. `key` is the canonical name, reduced. */
bool pattern_covers(const struct pattern *pattern, const char *canonical, const char *key);
/* For a name with the marks of shortened.h, which fits better if only brackets were emptied. */
enum fit shortened_fit(const char *typed, const char *name);

/* Where the name begins in a demangled one that may have a return type. */
const char *pattern_after_return_type(const char *text);
/* The last lone colon outside brackets, or the plus of `libz.so.1+0x3a10`; NULL if neither. */
const char *pattern_find_separator(const char *text);
bool pattern_is_address(const char *name);
/* Whether a MODULE is that text, or a glob that covers it. */
bool pattern_names_path(const char *module, const char *path);
/* Likewise for a file's name, or one of its short names. */
bool pattern_names_file(const char *module, const char *file_name);
