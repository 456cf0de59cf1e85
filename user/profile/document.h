/*
 * Finds the last whole JSON document of a stream by its brackets alone, however it is laid out.
 * Parsing every dump of a long run would take far longer, and only the last one is wanted.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

struct document {
	char *text;
	size_t length, capacity;
	/* The offsets of the brackets around the top-level "functions" array; 0 if there is none.
	 */
	size_t functions_open, functions_close;
};

/* `*cut` tells whether something other than a whole document follows it. */
int document_read_last(FILE *in, const char *name, struct document *document, bool *cut);
void document_free(struct document *document);

/* Each says so, and returns a negative errno. */
int document_refuse_foreign(const char *name);
int document_refuse_large_file(const char *name);
