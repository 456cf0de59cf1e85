#include "report/view/page.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/text.h"

#define INDENT "  "

void page_styled(const struct page *page, const char *style, const char *text)
{
	if (page->colour && *text)
		fprintf(page->out, "\033[%sm%s\033[0m", style, text);
	else
		fputs(text, page->out);
}

void page_repeat(const struct page *page, const char *text, size_t count)
{
	while (count--)
		fputs(text, page->out);
}

size_t page_width(const struct page *page)
{
	return MAX(page->width, PAGE_LEAST_WIDTH);
}

/* At the last space that fits; not inside `backquotes`, which hold a command to copy. */
static size_t line_length(const char *text, size_t columns)
{
	size_t limit = text_head(text, columns), space = 0;
	bool quoted = false;

	if (!text[limit])
		return limit;
	for (size_t i = 0; i <= limit; i++) {
		quoted ^= text[i] == '`';
		if (text[i] == ' ' && !quoted)
			space = i;
	}
	return space > limit / 2 ? space : limit;
}

void page_note(const struct page *page, const char *format, ...)
{
	struct text_buffer raw;
	va_list args;

	va_start(args, format);
	vfprintf(text_buffer_open(&raw), format, args);
	va_end(args);

	char *text = text_escape(text_buffer_close(&raw));
	const char *indent = "";

	for (const char *rest = text; *rest; indent = INDENT) {
		size_t length = line_length(rest, page_width(page) - strlen(indent));

		fprintf(page->out, "%s%.*s\n", indent, (int)length, rest);
		rest += length + strspn(rest + length, " ");
	}
	free(text);
	free(raw.text);
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
