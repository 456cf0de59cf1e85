#include "symbols/names/predicate.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/str.h"

#define ASCII_END 128

static const struct {
	const char *token;
	uint8_t outcomes;
} operators[] = {
	{ "==", IS_EQUAL },
	{ "!=", IS_LESS | IS_GREATER },
	{ "!~", IS_LESS | IS_GREATER },
	{ "<=", IS_LESS | IS_EQUAL },
	{ ">=", IS_GREATER | IS_EQUAL },
	{ "<", IS_LESS },
	{ ">", IS_GREATER },
	{ "~", IS_EQUAL },
};

static const struct {
	const char *start, *problem;
} mistakes[] = {
	{ "===", "write == to compare" },
	{ "=~", "write ~ and a glob; there are no regular expressions" },
	{ "~=", "write ~ and a glob; there are no regular expressions" },
	{ "=<", "write <=" },
	{ "=>", "write >=" },
	{ "<>", "write !=" },
	{ "<<", "there is no arithmetic" },
	{ ">>", "there is no arithmetic" },
};

/* One byte, or one escape of C. Any other backslash stands for itself. */
static uint8_t take_byte(const char **at, const char *end)
{
	static const char letters[] = "ntr0\\\"'", bytes[] = "\n\t\r\0\\\"'";
	const char *start = (*at)++;

	if (*start != '\\' || *at == end)
		return *start;
	if (end - start >= 4 && start[1] == 'x' && isxdigit((unsigned char)start[2]) &&
	    isxdigit((unsigned char)start[3])) {
		*at = start + 4;
		return (uint8_t)strtoul((char[]){ start[2], start[3], '\0' }, NULL, 16);
	}

	const char *letter = strchr(letters, start[1]);

	*at += letter != NULL;
	return letter ? bytes[letter - letters] : '\\';
}

/* What follows the bracket expression at `at`; NULL if none starts there. */
static const char *skip_class(const char *at, const char *end)
{
	if (*at++ != '[')
		return NULL;
	at += at < end && (*at == '!' || *at == '^');
	for (const char *first = at; at < end; at++) {
		const char *name_end = starts_with(at, "[:") ? strstr(at + 2, ":]") : NULL;

		if (*at == ']' && at > first)
			return at + 1;
		if (name_end && name_end < end)
			at = name_end + 1;
		else
			at += *at == '\\' && at + 1 < end;
	}
	return NULL;
}

static bool add_class(struct parser *parser, const char *end, struct value_glob *glob,
		      uint64_t item)
{
	char *class = alloc_printf("%.*s", (int)(end - parser->at), parser->at);
	bool is_negated = class[1] == '!' || class[1] == '^', is_ascii = true;

	for (const char *at = class; *at; at++)
		is_ascii &= (uint8_t)*at < ASCII_END;
	for (size_t byte = 0; byte < ARRAY_SIZE(glob->advances); byte++) {
		if (byte && byte < ASCII_END ? fnmatch(class, (char[]){ (char)byte, '\0' }, 0) == 0
					     : is_negated)
			glob->advances[byte] |= item;
	}
	free(class);
	if (!is_ascii)
		return parser_fail(parser, "[...] stands for one byte, so it takes only ASCII");
	parser->at = end;
	return true;
}

static bool add_item(struct parser *parser, const char *end, struct value_glob *glob, uint64_t item)
{
	const char *at = parser->at, *class_end = skip_class(at, end);

	if (class_end)
		return add_class(parser, class_end, glob, item);
	if (*at == '?') {
		for (size_t byte = 0; byte < ARRAY_SIZE(glob->advances); byte++)
			glob->advances[byte] |= item;
		parser->at++;
		return true;
	}
	parser->at += *at == '\\' && at + 1 < end && strchr("*?[]", at[1]);
	glob->advances[take_byte(&parser->at, end)] |= item;
	return true;
}

static bool parse_glob(struct parser *parser, const char *end, struct value_glob *glob)
{
	uint64_t item = 1;

	while (parser->at < end) {
		if (*parser->at == '*') {
			glob->loops |= item;
			parser->at++;
			continue;
		}
		item <<= 1;
		if (!item)
			return parser_fail(parser, "a glob has at most 63 characters besides its "
						   "stars: put a * in place of some");
		if (!add_item(parser, end, glob, item))
			return false;
	}
	glob->accepts = item;
	return true;
}

static void parse_number(struct predicate *predicate)
{
	const char *text = predicate->text, *digits = text + (*text == '-' || *text == '+');
	bool is_binary = starts_with(digits, "0b") && isdigit((unsigned char)digits[2]);
	char *end;

	if (is_among(text, STRINGS("true", "false", "NULL", "nullptr", "null", "nil"))) {
		predicate->is_number = true;
		predicate->number = *text == 't';
		return;
	}
	errno = 0;
	predicate->number = is_binary ? strtoull(digits + 2, &end, 2) : strtoull(digits, &end, 0);
	predicate->is_negative = *text == '-' && predicate->number;
	predicate->is_bit_pattern = *digits == '0';
	predicate->is_number = isdigit((unsigned char)*digits) && !errno &&
			       !end[strspn(end, "uUlL")] &&
			       (*text != '-' || predicate->number <= 1ULL << 63);
	if (predicate->is_negative)
		predicate->number = -predicate->number;
}

/* Leaves the parser at the literal's first character, and returns its end; or NULL. */
static const char *find_literal(struct parser *parser, bool is_quoted)
{
	const char *end = parser->at + strlen(parser->at), *at = parser->at + 1;

	while (isspace((unsigned char)end[-1]))
		end--;
	if (is_quoted) {
		while (at < end && *at != *parser->at)
			at += 1 + (*at == '\\');
		if (at >= end) {
			parser_fail(parser, "the closing quote is missing");
			return NULL;
		}
	}

	const char *rest = is_quoted ? at + 1 : parser->at;
	const char *joint = strstr(rest, "&&") ? strstr(rest, "&&") : strstr(rest, "||");

	if (joint || (is_quoted && rest < end)) {
		parser->at = joint ? joint : rest;
		parser_fail(parser, !joint          ? "nothing may follow the closing quote"
				    : *joint == '&' ? "give each condition a --where of its own"
						    : "there is no \"or\": use a glob, or --key, "
						      "which gives each value a row");
		return NULL;
	}
	parser->at += is_quoted;
	return is_quoted ? at : end;
}

static bool parse_literal(struct parser *parser, struct predicate *predicate)
{
	char first = *parser->at;

	if (!first)
		return parser_fail(parser, "a number or a text must come here");
	predicate->is_quoted = first == '"' || first == '\'';

	const char *end = find_literal(parser, predicate->is_quoted);

	if (!end)
		return false;
	predicate->text = alloc_zeroed(end - parser->at + 1, 1);
	for (const char *at = parser->at; at < end;)
		predicate->text[predicate->length++] =
			(char)(predicate->is_quoted ? take_byte(&at, end) : (uint8_t)*at++);
	if (predicate->glob)
		return parse_glob(parser, end, predicate->glob);
	if (!predicate->is_quoted) {
		parse_number(predicate);
	} else if (first == '\'' && predicate->length == 1) {
		predicate->is_number = predicate->is_bit_pattern = true;
		predicate->number = (uint8_t)*predicate->text;
	}
	return true;
}

bool predicate_parse(struct parser *parser, struct predicate *predicate)
{
	*predicate = (struct predicate){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
		if (starts_with(parser->at, mistakes[i].start))
			return parser_fail(parser, mistakes[i].problem);
	}
	for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
		if (!parser_accept(parser, operators[i].token))
			continue;
		predicate->outcomes = operators[i].outcomes;
		if (strchr(operators[i].token, '~'))
			predicate->glob = alloc_zeroed(1, sizeof(*predicate->glob));
		return parse_literal(parser, predicate);
	}
	if (*parser->at == '=')
		return parser_fail(parser, "write == to compare");
	return parser_fail(parser, *parser->at ? "write ==, !=, <, <=, >, >=, ~ or !~ here"
					       : "a comparison such as != 0 must come here; if the "
						 "shell took it, put the condition in quotes");
}

void predicate_free(struct predicate *predicate)
{
	free(predicate->glob);
	free(predicate->text);
}

const char *predicate_problem_with_text(const struct predicate *predicate)
{
	if (predicate->outcomes != IS_EQUAL && predicate->outcomes != (IS_LESS | IS_GREATER))
		return "strings have no order: compare them with ==, !=, ~ or !~";
	if (!predicate->glob && predicate->length >= VALUE_TEXT_BYTES)
		return "only the first 255 bytes of a string are read: use ~ with its start and a "
		       "*";
	return NULL;
}

const char *predicate_problem_with_number(const struct predicate *predicate)
{
	if (predicate->glob || (predicate->is_quoted && !predicate->is_number))
		return "a number cannot be compared with a text: if it points to a string, write "
		       "str() around it";
	if (!predicate->is_number && strchr("+-.0123456789", *predicate->text))
		return "write a whole number of at most 64 bits, such as 4096, -1 or 0x1000";
	return NULL;
}
