#include "core/text.h"

#include <locale.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "core/alloc.h"

/* One UTF-8 sequence, or one byte that starts none. */
struct character {
	uint32_t code;
	size_t length;
	bool valid;
};

/* By hand, because mbrtowc() follows the locale and accepts codes that JSON readers refuse. */
static struct character decode(const char *text)
{
	static const uint32_t least_code[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	struct character byte = { .code = bytes[0], .length = 1, .valid = bytes[0] < 0x80 };

	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return byte;

	size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
	uint32_t code = bytes[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return byte;
		code = code << 6 | (bytes[i] & 0x3fU);
	}
	if (code < least_code[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return byte;
	return (struct character){ .code = code, .length = length, .valid = true };
}

static bool is_unsafe(uint32_t code)
{
	bool control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
	bool breaks_line = code == 0x2028 || code == 0x2029;
	bool reorders = code == 0x61c || code == 0x200e || code == 0x200f ||
			(code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
	bool invisible = code == 0x200b || code == 0xfeff;

	return control || breaks_line || reorders || invisible;
}

/* Prints the start that needs no escape, and returns the rest. */
static const char *print_safe(FILE *out, const char *text, bool is_json)
{
	const char *rest = text;

	for (struct character next; (next = decode(rest)).valid; rest += next.length) {
		if (is_unsafe(next.code) || (is_json && (next.code == '"' || next.code == '\\')))
			break;
	}
	fwrite(text, 1, (size_t)(rest - text), out);
	return rest;
}

static void print(FILE *out, const char *text, bool keep_newlines)
{
	while (*(text = print_safe(out, text, false))) {
		struct character next = decode(text);

		if (next.code == '\n')
			fputs(keep_newlines ? "\n" : "\\n", out);
		else if (next.code == '\t' || next.code == '\r')
			fputs(next.code == '\t' ? "\\t" : "\\r", out);
		else if (next.length == 1)
			fprintf(out, "\\x%02x", next.code);
		else
			fprintf(out, "\\u%04x", next.code);
		text += next.length;
	}
}

void text_print(FILE *out, const char *text)
{
	print(out, text, false);
}

void text_print_lines(FILE *out, const char *text)
{
	print(out, text, true);
}

char *text_escape(const char *text)
{
	struct text_buffer buffer;

	text_print(text_buffer_open(&buffer), text);
	return text_buffer_close(&buffer);
}

void text_print_valid(FILE *out, const char *bytes, size_t length)
{
	for (size_t at = 0; at < length;) {
		struct character next = decode(bytes + at);

		if (next.valid && next.code)
			fwrite(bytes + at, 1, next.length, out);
		else
			fprintf(out, "\\x%02x", next.code);
		at += next.length;
	}
}

void text_print_json(FILE *out, const char *text)
{
	if (!text) {
		fputs("null", out);
		return;
	}
	fputc('"', out);
	while (*(text = print_safe(out, text, true))) {
		struct character next = decode(text);

		if (!next.valid)
			fprintf(out, "\\\\x%02x", next.code);
		else if (is_unsafe(next.code))
			fprintf(out, "\\u%04x", next.code);
		else
			fprintf(out, "\\%c", *text);
		text += next.length;
	}
	fputc('"', out);
}

static size_t character_width(struct character character)
{
	/* Reports are UTF-8 whatever the user's locale, which is often unset under sudo. */
	static _Thread_local locale_t utf8;
	const uint32_t first_combining = 0x300, first_wide = 0x1100;
	int width = -1;

	if (character.code < first_combining)
		return 1;
	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	if (utf8) {
		locale_t previous = uselocale(utf8);

		width = wcwidth((wchar_t)character.code);
		uselocale(previous);
	}
	if (width < 0)
		return character.code < first_wide ? 1 : 2;
	return (size_t)width;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	while (*text) {
		struct character next = decode(text);

		width += character_width(next);
		text += next.length;
	}
	return width;
}

size_t text_head(const char *text, size_t columns)
{
	size_t length = 0;

	while (text[length]) {
		struct character next = decode(text + length);
		size_t width = character_width(next);

		if (width > columns)
			break;
		columns -= width;
		length += next.length;
	}
	return length;
}

const char *text_tail(const char *text, size_t columns)
{
	for (size_t width = text_width(text); width > columns;) {
		struct character next = decode(text);

		width -= character_width(next);
		text += next.length;
	}
	return text;
}

FILE *text_buffer_open(struct text_buffer *buffer)
{
	buffer->stream = open_memstream(&buffer->text, &buffer->length);
	if (!buffer->stream)
		alloc_fail();
	/* No other thread knows of it. */
	__fsetlocking(buffer->stream, FSETLOCKING_BYCALLER);
	return buffer->stream;
}

char *text_buffer_close(struct text_buffer *buffer)
{
	bool failed = ferror(buffer->stream);

	if (fclose(buffer->stream) != 0 || failed || !buffer->text)
		alloc_fail();
	return buffer->text;
}
