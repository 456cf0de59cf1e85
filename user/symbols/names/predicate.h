/* The `OP LITERAL` of --where, parsed. Whether 42 or GET is a text is up to the value's type. */
#pragma once

#include "symbols/names/expression.h"
#include "value.h"

struct predicate {
	uint8_t outcomes;        /* as in a value_condition */
	struct value_glob *glob; /* for ~ and !~; else NULL */
	char *text;              /* without its quotes and escapes. It may hold zeroes */
	size_t length;
	bool is_quoted;
	bool is_number; /* or a character, true, false or NULL */
	bool is_negative;
	bool is_bit_pattern; /* not decimal, so that its top bit may be a sign */
	uint64_t number;
};

/* Reads to the end of the text. Free it even if that fails. */
bool predicate_parse(struct parser *parser, struct predicate *predicate);
void predicate_free(struct predicate *predicate);

/* Why it cannot be made with a string; or NULL. */
const char *predicate_problem_with_text(const struct predicate *predicate);
/* Likewise with a number of any type. */
const char *predicate_problem_with_number(const struct predicate *predicate);
