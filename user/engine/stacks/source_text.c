#include "engine/stacks/source_text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/str.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_SEARCHED_LINES 400
#define MAX_LINE_BYTES 200
#define MAX_NAME_BYTES 4096
#define CUT_MARK "…"

/* At the start of a character. */
static void cut(char *line, size_t length)
{
	size_t kept = MAX_LINE_BYTES - strlen(CUT_MARK);

	if (length <= MAX_LINE_BYTES)
		return;
	while (kept && (line[kept] & 0xc0) == 0x80)
		kept--;
	memcpy(line + kept, CUT_MARK, sizeof(CUT_MARK));
}

void source_text_open(struct source_text *text, char *bytes)
{
	*text = (struct source_text){ .bytes = bytes };
	if (bytes && starts_with(bytes, BYTE_ORDER_MARK))
		bytes += strlen(BYTE_ORDER_MARK);
	while (bytes && *bytes) {
		char *line = bytes, *end = strchrnul(line, '\n');

		bytes = *end ? end + 1 : end;
		while (end > line && isspace((unsigned char)end[-1]))
			end--;
		*end = '\0';
		cut(line, (size_t)(end - line));
		*ARRAY_APPEND(text->lines, text->count) = line;
	}
}

void source_text_free(struct source_text *text)
{
	free(text->bytes);
	free(text->lines);
}

static bool is_in_word(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte & 0x80;
}

static bool declares_word(const char *line, const char *word, size_t length)
{
	bool is_operator = length == strlen("operator") && starts_with(word, "operator");

	for (const char *at = line; (at = memmem(at, strlen(at), word, length)); at++) {
		char next = at[length + strspn(at + length, " ")];

		if ((at == line || !is_in_word(at[-1])) &&
		    (is_operator || (next && strchr("(<[", next))))
			return true;
	}
	return false;
}

/* Any word of the name outside its brackets will do: languages put the function's own anywhere. */
static bool is_heading(const char *line, const char *name)
{
	const char *start = line + strspn(line, " \t");
	int depth = 0;

	if (!strchr(line, '(') || starts_with_any(start, STRINGS("//", "/*", "* ")) ||
	    (line[strlen(line) - 1] == ';' && !strchr(line, '{')))
		return false;
	for (const char *at = name; *at && at < name + MAX_NAME_BYTES;) {
		size_t length = 0;

		while (is_in_word(at[length]))
			length++;
		if (length && !depth && declares_word(line, at, length))
			return true;
		depth += strchr("(<[{", *at) ? 1 : strchr(")>]}", *at) ? -1 : 0;
		at += length ? length : 1;
	}
	return false;
}

static size_t indentation(const char *line)
{
	size_t columns = 0;

	for (; *line == ' ' || *line == '\t'; line++)
		columns += *line == '\t' ? 8 - columns % 8 : 1;
	return columns;
}

static bool closes(const char *line, size_t columns)
{
	return line[strspn(line, " \t")] == '}' && indentation(line) <= columns;
}

bool source_text_widen(const struct source_text *text, const char *function, size_t *first,
		       size_t *last)
{
	size_t start = *first;

	while (!is_heading(text->lines[start], function) ||
	       indentation(text->lines[start]) > indentation(text->lines[*first])) {
		if (!start || *first - start == MAX_SEARCHED_LINES ||
		    closes(text->lines[start - 1], 0))
			return false;
		start--;
	}
	*first = start;

	const char *heading = text->lines[start];

	if (heading[strlen(heading) - 1] == '}')
		return true;
	for (size_t end = *last; end < text->count && end - *last < MAX_SEARCHED_LINES; end++) {
		if (closes(text->lines[end], indentation(heading))) {
			*last = end;
			break;
		}
	}
	return true;
}
