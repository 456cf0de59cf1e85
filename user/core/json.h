/* The pieces of a JSON document. A field starts with its comma, and a key needs no escapes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* These two take no lock and parse no format: fprintf() would take most of a dump's time. */
static inline void json_plain(FILE *out, const char *text)
{
	while (*text)
		putc_unlocked(*text++, out);
}

static inline void json_count(FILE *out, const char *before, uint64_t value)
{
	char digits[sizeof("18446744073709551615")];
	size_t count = 0;

	json_plain(out, before);
	do {
		digits[count++] = (char)('0' + value % 10);
		value /= 10;
	} while (value);
	while (count)
		putc_unlocked(digits[--count], out);
}

const char *json_boolean(bool value);
/* Before each item of a list but the first. */
void json_comma(FILE *out, size_t index);
/* An object's brace and its first field. */
void json_open(FILE *out, const char *key, const char *text);
void json_texts(FILE *out, char *const *texts, size_t count);
void json_count_field(FILE *out, const char *key, uint64_t value);
/* Each writes null for what is NULL, or not finite. */
void json_text_field(FILE *out, const char *key, const char *text);
void json_double_field(FILE *out, const char *key, double value);
