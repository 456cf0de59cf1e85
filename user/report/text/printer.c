#include "report/text/printer.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/text.h"

#define NOTE_INDENT 2
#define LEAST_ROOM 20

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
	return MAX(printer->width, LEAST_WIDTH);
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

static void wrap(const struct printer *printer, const char *style, const char *lead, size_t indent,
		 const char *text)
{
	size_t width = printer_width(printer), used = text_width(lead);

	fputs(lead, printer->out);
	if (used > width - LEAST_ROOM) {
		used = indent = width - LEAST_ROOM;
		fprintf(printer->out, "\n%*s", (int)indent, "");
	}
	for (const char *rest = text; *rest; used = indent) {
		size_t length = line_length(rest, width - used);
		char *line = alloc_printf("%.*s", (int)length, rest);

		fprintf(printer->out, "%*s", rest == text ? 0 : (int)indent, "");
		printer_line(printer, style, line);
		rest += length + strspn(rest + length, " ");
		free(line);
	}
}

void printer_hanging(const struct printer *printer, const char *style, const char *lead,
		     const char *text)
{
	wrap(printer, style, lead, text_width(lead), *text ? text : "-");
}

void printer_note(const struct printer *printer, const char *format, ...)
{
	struct text_buffer raw;
	va_list args;

	va_start(args, format);
	vfprintf(text_buffer_open(&raw), format, args);
	va_end(args);

	char *text = text_escape(text_buffer_close(&raw));

	wrap(&(struct printer){ printer->out, MIN(printer->width, USUAL_WIDTH), false }, NULL, "",
	     NOTE_INDENT, text);
	free(text);
	free(raw.text);
}
