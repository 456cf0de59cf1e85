#include "core/shorten.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/text.h"

#define CLONE_MARK " [clone "
#define PROBE_MARK "usdt:"
#define GAP ".."
#define GAP_WIDTH (sizeof(GAP) - 1)

/* Takes over escaped text. */
static char *cut_middle(char *text, size_t columns)
{
	if (text_width(text) <= columns)
		return text;

	size_t room = columns - GAP_WIDTH;
	char *fitted = alloc_printf("%.*s" GAP "%s", (int)text_head(text, room / 2), text,
				    text_tail(text, room - room / 2));

	free(text);
	return fitted;
}

char *shorten_middle(const char *text, size_t columns)
{
	return cut_middle(text_escape(text), columns);
}

char *shorten_file(const char *name, size_t columns)
{
	char *text = text_escape(name);
	const char *suffix = strstr(text, ".so");
	size_t fitting = text_head(text, columns);

	if (suffix && text[fitting]) {
		const char *dot = memrchr(text, '.', fitting + 1);

		text[(dot && dot > suffix ? dot : suffix) - text] = '\0';
	}
	return cut_middle(text, columns);
}

/* The length of an operator's name or an arrow, whose brackets pair with nothing; else 0. */
static size_t unpaired_length(const char *text)
{
	static const char word[] = "operator";
	const size_t length = sizeof(word) - 1;

	if (strncmp(text, "->", 2) == 0)
		return 2;
	if (strncmp(text, word, length) != 0)
		return 0;
	if (strncmp(text + length, "()", 2) == 0)
		return length + 2;

	size_t symbols = strspn(text + length, "<>=-*&,");

	/* A space keeps template arguments off the operator: operator<< <char>. */
	return length + symbols + (symbols && text[length + symbols] == ' ');
}

/* The bracket that closes the one at `text`, or NULL. */
static const char *find_close(const char *text, const char brackets[2])
{
	for (size_t depth = 0; *text;) {
		size_t skip = unpaired_length(text);

		if (!skip && *text == brackets[0])
			depth++;
		else if (!skip && *text == brackets[1] && --depth == 0)
			return text;
		text += skip ? skip : 1;
	}
	return NULL;
}

static char *collapse(const char *name, const char brackets[2])
{
	struct text_buffer result;
	FILE *out = text_buffer_open(&result);
	/* Brackets that follow no name are one: Rust's <T as Trait>::f, Go's main.(*T).f. */
	bool after_name = false;

	while (*name) {
		size_t length = unpaired_length(name);

		if (length) {
			after_name = true;
		} else if (after_name && *name == brackets[0]) {
			const char *close = find_close(name, brackets);

			if (!close)
				break;
			if ((size_t)(close - name) > GAP_WIDTH + 1) {
				fprintf(out, "%c" GAP, brackets[0]);
				name = close;
			}
		} else {
			after_name = !strchr(" :.,(<&*", *name);
		}
		length = length ? length : 1;
		fwrite(name, 1, length, out);
		name += length;
	}
	fputs(name, out);
	return text_buffer_close(&result);
}

char *shorten_brackets(const char *name, size_t columns)
{
	static const char *const steps[] = { "<>", "[]", "()" };
	char *text = text_escape(name);

	for (size_t i = 0; i < ARRAY_SIZE(steps) && text_width(text) > columns; i++) {
		char *shorter = collapse(text, steps[i]);

		free(text);
		text = shorter;
	}
	return text;
}

/* What follows a return type, the first scope of a C++ or Rust name, or a Go package's folder. */
static const char *after_scope(const char *text)
{
	for (; *text; text++) {
		if (strncmp(text, "operator", strlen("operator")) == 0)
			return NULL;
		if (text[0] == ' ' && strchr(text, '(') && text[1] != '(')
			return text + 1;
		if (text[0] == ':' && text[1] == ':' && text[2])
			return text + 2;
		if (text[0] == '/' && text[1])
			return text + 1;
	}
	return NULL;
}

/* Where the `+0x4c40` of a function without a name starts, or NULL. */
static const char *find_address(const char *name)
{
	const char *plus = strrchr(name, '+');

	return plus && strncmp(plus, "+0x", 3) == 0 &&
			       !plus[3 + strspn(plus + 3, "0123456789abcdef")]
		       ? plus
		       : NULL;
}

/* Takes over the name. A file's name that is cut at a dot still names the file. */
static char *shorten_nameless(char *name, const char *address, size_t room)
{
	const char *dot = memrchr(name + 1, '.', text_head(name, room));
	char *file =
		cut_middle(alloc_printf("%.*s", (int)((dot ? dot : address) - name), name), room);
	char *result = alloc_printf("%s%s", file, address);

	free(file);
	free(name);
	return result;
}

/* In a span's name, each `usdt:PROVIDER:`. */
static void drop_providers(char *name)
{
	size_t count = 0;

	for (char *probe = name, *colon; count++ < 2 && (probe = strstr(probe, PROBE_MARK)) &&
					 (colon = strchr(probe + strlen(PROBE_MARK), ':'));) {
		if (colon == probe + strlen(PROBE_MARK) || (probe > name && probe[-1] != ','))
			return;
		memmove(probe, colon + 1, strlen(colon + 1) + 1);
	}
}

char *shorten_name(const char *name, size_t columns)
{
	char *text = text_escape(name);
	const char *address = find_address(text);

	if (text_width(text) <= columns)
		return text;
	if (address && columns >= strlen(address) + 2 * GAP_WIDTH)
		return shorten_nameless(text, address, columns - strlen(address));
	free(text);
	text = shorten_brackets(name, columns);
	drop_providers(text);
	if (text_width(text) <= columns)
		return text;
	char *clone = strstr(text, CLONE_MARK);
	if (clone)
		*clone = '\0';
	if (text_width(text) <= columns)
		return text;

	const char *fitting = text_tail(text, columns - GAP_WIDTH);
	const char *rest = text, *next;

	while (rest < fitting && (next = after_scope(rest)))
		rest = next;

	/* Without a mark, what is left would pass for a whole name. */
	char *result = rest >= fitting ? alloc_printf(GAP "%s", rest)
				       : shorten_middle(rest, MIN(columns, text_width(rest) - 1));

	free(text);
	return result;
}
