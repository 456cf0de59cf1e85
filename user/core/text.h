/*
 * Users' text (names, paths, arguments) made safe to show. It may hold any bytes: control
 * characters, characters that reorder or hide text, and invalid UTF-8 become visible escapes.
 */
#pragma once

#include <stddef.h>
#include <stdio.h>

/* For a terminal, on one line: `\n`, `\t`, `\r`, `\xNN` or `\uNNNN` stand for what is unsafe. */
void text_print(FILE *out, const char *text);
/* The same, but newlines stay newlines. */
void text_print_lines(FILE *out, const char *text);
/* What text_print() prints. The caller frees it. */
char *text_escape(const char *text);
/* Prints the bytes as JSON will hold them: a zero, and one that is not UTF-8, as `\xNN`.
 * A zero follows them. */
void text_print_valid(FILE *out, const char *bytes, size_t length);
/* A JSON string, or null for NULL. A byte that is not UTF-8 becomes the four characters `\xNN`. */
void text_print_json(FILE *out, const char *text);

/* The terminal columns that escaped text takes. */
size_t text_width(const char *text);
/* The length in bytes of the longest start of escaped text that fits into `columns`. */
size_t text_head(const char *text, size_t columns);
/* The longest end of escaped text that fits into `columns`. */
const char *text_tail(const char *text, size_t columns);

/* Builds a string with stdio calls. The struct must not move while it is open. */
struct text_buffer {
	FILE *stream;
	char *text;
	size_t length;
};

FILE *text_buffer_open(struct text_buffer *buffer);
/* Returns the text, which the caller frees. Out of memory, exits as alloc.h does. */
char *text_buffer_close(struct text_buffer *buffer);
