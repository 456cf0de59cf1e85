#include "core/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/system.h"
#include "core/text.h"

static uint64_t verbose_since_ns; /* 0 without -v */

void log_set_verbose(bool verbose)
{
	verbose_since_ns = verbose ? monotonic_ns() : 0;
}

bool log_is_verbose(void)
{
	return verbose_since_ns != 0;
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
	char label[32];
	va_list args;

	if (!verbose_since_ns)
		return;
	snprintf(label, sizeof(label),
		 "%.1f ms: ", (double)(monotonic_ns() - verbose_since_ns) / NS_PER_MS);
	va_start(args, format);
	print(label, format, args);
	va_end(args);
}
