#include "core/shortened.h"

#include <string.h>

#include "core/spelling.h"

#define MARK ".."

static bool is_in_brackets(const char *typed, const char *dots, size_t count)
{
	return dots > typed && strchr("<([ ", dots[-1]) && dots[count] &&
	       strchr(">)]", dots[count]);
}

bool shortened_has_mark(const char *typed)
{
	if (!typed[strspn(typed, ".")])
		return false;
	for (const char *at = typed; (at = strstr(at, MARK)); at += strspn(at, ".")) {
		if (at[2] != '.' || !is_in_brackets(typed, at, strlen("...")))
			return true;
	}
	return false;
}

static bool cuts_more_than_brackets(const char *typed)
{
	for (const char *at = typed; (at = strstr(at, MARK)); at += strlen(MARK)) {
		if (!is_in_brackets(typed, at, strlen(MARK)))
			return true;
	}
	return false;
}

static size_t piece_length(const char *piece)
{
	const char *mark = strstr(piece, MARK);

	return mark ? (size_t)(mark - piece) : strlen(piece);
}

static bool starts_word(const char *text, const char *at)
{
	return at == text || !spelling_is_word(at[-1]);
}

/* Outer scopes go before the middle of a name does, and then no mark stands for them. */
static const char *find_first_piece(const char *piece, const char *text, bool skips_scopes)
{
	size_t length = piece_length(piece);

	for (const char *at = text; *at && (skips_scopes || at == text); at++) {
		if (starts_word(text, at) && strncmp(at, piece, length) == 0 &&
		    (piece[length] || !at[length]))
			return at + length;
	}
	return NULL;
}

bool shortened_covers(const char *typed, const char *text)
{
	if (!shortened_has_mark(typed))
		return false;

	const char *piece = typed + (piece_length(typed) ? 0 : strspn(typed, "."));
	const char *rest = find_first_piece(piece, text, cuts_more_than_brackets(typed));
	const char *end = text + strlen(text);

	for (piece += piece_length(piece); rest && *piece;) {
		piece += strspn(piece, ".");

		size_t length = piece_length(piece), left = (size_t)(end - rest);

		if (!piece[length])
			return length <= left && strcmp(end - length, piece) == 0;
		rest = memmem(rest, left, piece, length);
		rest = rest ? rest + length : NULL;
		piece += length;
	}
	return rest;
}
