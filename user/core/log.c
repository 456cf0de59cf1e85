#include "core/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/text.h"

static bool verbose_level;

void log_set_verbose(bool verbose)
{
	verbose_level = verbose;
}

bool log_is_verbose(void)
{
	return verbose_level;
}

__attribute__((format(printf, 2, 0))) static void print(const char *label, const char *format,
							va_list args)
{
	struct text_buffer line;
	char *text;

	if (vasprintf(&text, format, args) < 0)
		return;
	/* One write, so that the target's own messages cannot land inside the line. */
	fprintf(text_buffer_open(&line), "pmbpf: %s", label);
	text_print_lines(line.stream, text);
	fputc('\n', line.stream);
	fputs(text_buffer_close(&line), stderr);
	free(line.text);
	free(text);
}

int log_error(int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print("", format, args);
	va_end(args);
	return -error;
}

void log_warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print("warning: ", format, args);
	va_end(args);
}

void log_note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print("", format, args);
	va_end(args);
}

void log_debug(const char *format, ...)
{
	va_list args;

	if (!verbose_level)
		return;
	va_start(args, format);
	print("debug: ", format, args);
	va_end(args);
}
