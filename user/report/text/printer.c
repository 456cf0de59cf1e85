#include "report/text/printer.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/text.h"

#define INDENT "  "

void printer_styled(const struct printer *printer, const char *style, const char *text)
{
	if (printer->colour && style && *text)
		fprintf(printer->out, "\033[%sm%s\033[0m", style, text);
	else
		fputs(text, printer->out);
}

void printer_line(const struct printer *printer, const char *style, const char *text)
{
	printer_styled(printer, style, text);
	fputc('\n', printer->out);
}

size_t printer_width(const struct printer *printer)
{
	return MAX(printer->width, PRINTER_LEAST_WIDTH);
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

void printer_note(const struct printer *printer, const char *format, ...)
{
	struct text_buffer raw;
	va_list args;

	va_start(args, format);
	vfprintf(text_buffer_open(&raw), format, args);
	va_end(args);

	char *text = text_escape(text_buffer_close(&raw));
	const char *indent = "";

	for (const char *rest = text; *rest; indent = INDENT) {
		size_t length = line_length(rest, printer_width(printer) - strlen(indent));

		fprintf(printer->out, "%s%.*s\n", indent, (int)length, rest);
		rest += length + strspn(rest + length, " ");
	}
	free(text);
	free(raw.text);
}
