/*
 * Finds the whole JSON documents of a stream by their brackets alone, however they are laid out.
 * Parsing every dump of a long run would take far longer, and mostly only the last one is wanted.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define PROFILE_MAX_FILE_GIB 2
#define PROFILE_MAX_DOCUMENT_MIB 256

/* The arrays that may be long. Each refers only to those before it. */
enum list {
	LIST_FUNCTIONS,
	LIST_CALL_PATHS,
	LIST_SAMPLED_PATHS,
	LIST_INLINED_NAMES,
	LIST_PLACES,
	LIST_PATHS_BY_LINE,
	LIST_COUNT,
};

/* The offsets of an array's brackets; 0 if there is no such array. */
struct span {
	size_t open, close;
};

struct document {
	char *text;
	size_t length, capacity;
	struct span lists[LIST_COUNT];
};

struct document_visitor {
	int (*visit)(void *context, const struct document *document);
	void *context;
};

/*
 * `*cut` tells whether something other than a whole document follows the last. The visitor, if
 * there is one, sees each document in turn, and its error ends the reading.
 */
int document_read_last(FILE *in, const char *name, const struct document_visitor *visitor,
		       struct document *document, bool *cut);
void document_free(struct document *document);

/* Each says so, and returns a negative errno. */
int document_refuse_foreign(const char *name);
int document_refuse_large_file(const char *name);
