/* Searching a file for the functions that others were inlined into, by DWARF and by Go's table. */
#pragma once

#include "core/lookup.h"
#include "symbols/elf/image.h"
#include "symbols/names/matches.h"

/* A function of the source. */
struct inlinee {
	char *name;   /* as name.h spells it */
	char *symbol; /* mangled; NULL if the compiler recorded none */
	char *file;   /* the last part of its path; "" if unknown */
	uint64_t line;
	bool is_go, is_rust;
	bool is_artificial; /* such as a wrapper of _FORTIFY_SOURCE, which calls its namesake */
	bool has_code;      /* of its own, as far as was searched */
	bool may_have_more; /* a unit that uses its file was not searched */
	uint64_t *callers;  /* the starts of the functions that hold a copy, rising */
	size_t caller_count;
};

struct inlinees {
	struct inlinee *items;
	size_t count;
	struct name_index by_name;
	bool is_complete;
};

/*
 * Both search a few MiB of DWARF whatever the time, and more until the deadline. This one finds the
 * matches and their namesakes, such as overloads, in the units that use their source files. It sets
 * `items[i]` to the index of match i, or to LOOKUP_NONE. With a deadline of 0 it does not even note
 * what it has left out.
 */
void inliners_of_matches(struct image *image, const struct matches *matches, uint64_t deadline_ns,
			 struct inlinees *found, size_t *items);
/* This finds at least those whose unqualified name occurs in `text`; for NULL, all. */
void inliners_by_name(struct image *image, const char *text, uint64_t deadline_ns,
		      struct inlinees *found);
void inlinees_free(struct inlinees *found);
