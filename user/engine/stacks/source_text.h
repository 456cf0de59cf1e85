/* A source file as lines, and where a function begins and ends in it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct source_text {
	char *bytes;
	char **lines; /* the first is line 1. None has its line end */
	size_t count;
};

/* Takes over `bytes`, which may be NULL. */
void source_text_open(struct source_text *text, char *bytes);
void source_text_free(struct source_text *text);

/*
 * Widens a range of indexes, which lies inside the function, to its heading and its closing brace.
 * It goes by the name and by indentation, since DWARF tells no function's end and Go's table no
 * inlined one's start. False if there is no such heading.
 */
bool source_text_widen(const struct source_text *text, const char *function, size_t *first,
		       size_t *last);
